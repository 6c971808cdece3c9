package trace

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"strings"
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
		got, err := (&numbers{given: '.'}).parse(text, shift)
		if (err == nil) != want.IsUint64() || err == nil && (got.value != want.Uint64() || got.rounded == exact.IsInt()) {
			t.Fatalf("%s, shifted by %d, is %+v: %v", text, shift, got, err)
		}
	}
}

func BenchmarkReadCSV(b *testing.B) {
	const rows = 1_000_000
	var file strings.Builder
	file.WriteString("position,origin_ms,arrival_ms\n")
	for i := range int64(rows) {
		fmt.Fprintf(&file, "%d,%d,%d.25\n", i^5, 1_700_000_000_000+i^5, 1_700_000_000_010+i)
	}
	for b.Loop() {
		if got, err := Read(strings.NewReader(file.String()), Options{}); err != nil || got.len != rows || got.pos.at(rows-1) != (rows-1)^5 {
			b.Fatal("the rows were not read:", err)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows), "ns/row")
}
