package number

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"testing"
)

func TestNumbersAreExactAtEveryLength(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	digits := func(n int) (text string) {
		for range n {
			text += string("0199"[random.IntN(4)])
		}
		return text
	}
	for range 20_000 {
		text, shift := digits(1+random.IntN(21)), 3*random.IntN(4)
		if fraction := digits(random.IntN(11)); fraction != "" {
			text += "." + fraction
		}
		exact, _ := new(big.Rat).SetString(fmt.Sprint(text, "e", shift))
		want := new(big.Int).Quo(exact.Num(), exact.Denom())
		got, err := (&Parser{given: '.'}).Parse(text, shift)
		if (err == nil) != want.IsUint64() || err == nil && (got.Value != want.Uint64() || got.IsRounded == exact.IsInt()) {
			t.Fatalf("%s, shifted by %d, is %+v: %v", text, shift, got, err)
		}
	}
}
