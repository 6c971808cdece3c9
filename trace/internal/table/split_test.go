package table

import (
	"encoding/csv"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestRowsAreSplitAsPackageCSVDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	pieces := []string{"a", "é", " ", "\u00a0", "\t", ",", ";", "│", `"`, `"`, `""`}
	for range 20_000 {
		line := "x"
		for range random.IntN(6) {
			line = pieces[random.IntN(len(pieces))] + line + pieces[random.IntN(len(pieces))]
		}
		separator := separators[random.IntN(len(separators))]
		reader := csv.NewReader(strings.NewReader(line))
		reader.Comma = []rune(separator)[0]
		reader.LazyQuotes, reader.TrimLeadingSpace = true, separator != "\t"
		want, err := reader.Read()
		line += []string{"", "\n", "\r\n"}[random.IntN(3)]
		if got, _ := (&splitter{separator: separator, most: maxColumns}).split(line); err != nil || !slices.Equal(got, want) {
			t.Fatalf("%q at %q: got %q, want %q, %v", line, separator, got, want, err)
		}
	}
}
