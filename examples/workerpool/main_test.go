package main

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
)

func TestHashesComeInTheOrderOfTheLines(t *testing.T) {
	var in, want, got strings.Builder
	for i := range 3000 {
		line := strings.Repeat("x", i*i%2000)
		if i == 100 {
			line = strings.Repeat("long", 1<<18)
		}
		fmt.Fprintln(&in, line)
		fmt.Fprintf(&want, "%x\n", sha256.Sum256([]byte(line)))
	}
	if err := hashLines(t.Context(), strings.NewReader(in.String()), &got, 300); err != nil || got.String() != want.String() {
		t.Errorf("wrong output, or %v", err)
	}
}
