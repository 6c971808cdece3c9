package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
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
	if err := hashLines(strings.NewReader(in.String()), &got); err != nil || got.String() != want.String() {
		t.Errorf("wrong output, or %v", err)
	}
}

var errBroken = errors.New("broken")

// endless gives one line for each read.
type endless struct{ lines int }

func (e *endless) Read(p []byte) (int, error) {
	e.lines++
	return copy(p, "line\n"), nil
}

// synctest.Test fails if a goroutine is left behind.
func TestAStalledOutputStopsTheReadingAndAFailedOneEndsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var in endless
		stalled, out := io.Pipe()
		ended := make(chan error)
		go func() { ended <- hashLines(&in, out) }()
		synctest.Wait()
		if in.lines < window || in.lines > 2*window { // some more are in the output's buffer
			t.Errorf("%d lines were read", in.lines)
		}
		stalled.CloseWithError(errBroken)
		if err := <-ended; !errors.Is(err, errBroken) {
			t.Errorf("got %v", err)
		}
	})
}

func TestAReadErrorComesAfterTheLinesBeforeIt(t *testing.T) {
	var got strings.Builder
	err := hashLines(io.MultiReader(strings.NewReader("a\nb\n"), iotest.ErrReader(errBroken)), &got)
	if !errors.Is(err, errBroken) || strings.Count(got.String(), "\n") != 2 {
		t.Errorf("got %q and %v", got.String(), err)
	}
}
