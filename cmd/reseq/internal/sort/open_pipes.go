package sort

import (
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// adviceAfter is how long the output waits for a pipe before the user is told why.
const adviceAfter = 3 * time.Second

// adviseOnOpenPipes says once how to ask for a stream, if a pipe stays open. Until stop is called, the caller must
// use the inputs and the note that it returns.
func adviseOnOpenPipes(inputs []Input, note func(string)) (_ []Input, _ func(string), stop func()) {
	var mutex sync.Mutex
	noteInTurn := func(text string) {
		mutex.Lock()
		defer mutex.Unlock()
		note(text)
	}
	inputs = slices.Clone(inputs)
	hasEnded := make([]atomic.Bool, len(inputs))
	for i, in := range inputs {
		if !in.IsLive {
			hasEnded[i].Store(true)
			continue
		}
		inputs[i].Open = func() (io.ReadCloser, error) {
			pipe, err := in.Open()
			return watchedPipe{pipe, &hasEnded[i]}, err
		}
	}
	timer := time.AfterFunc(adviceAfter, func() {
		for i := range inputs {
			if !hasEnded[i].Load() {
				noteInTurn(inputs[i].Name + " is still open, and nothing is written until it ends; to write lines as they come, add --max-wait 1s or, by time, --lateness 2s")
				return
			}
		}
	})
	return inputs, noteInTurn, func() { timer.Stop() }
}

type watchedPipe struct {
	io.ReadCloser
	hasEnded *atomic.Bool
}

func (w watchedPipe) Read(p []byte) (int, error) {
	n, err := w.ReadCloser.Read(p)
	if err != nil {
		w.hasEnded.Store(true)
	}
	return n, err
}
