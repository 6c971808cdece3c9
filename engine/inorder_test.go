package engine_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/reseq/reseq/engine"
)

// In these tests a message's value is its index in the input, so that two at one position differ.
type indexed = engine.Message[int]

func indexedSeq(positions []uint64) iter.Seq2[uint64, int] {
	return func(yield func(uint64, int) bool) {
		for i, pos := range positions {
			if !yield(pos, i) {
				return
			}
		}
	}
}

// indexedChan returns an open channel that has all the messages in it.
func indexedChan(positions ...uint64) chan indexed {
	messages := make(chan indexed, len(positions))
	for pos, i := range indexedSeq(positions) {
		messages <- indexed{Pos: pos, Value: i}
	}
	return messages
}

func readToClose[T any](values <-chan T) (all []T) {
	for value := range values {
		all = append(all, value)
	}
	return all
}

func handedBack(err error) []indexed {
	if rest, ok := errors.AsType[*engine.BatchError[indexed]](err); ok {
		return rest.NotTaken
	}
	return nil
}

var inOrderForms = map[string]func(t *testing.T, positions []uint64) ([]int, error){
	"iterator": func(t *testing.T, positions []uint64) (values []int, failure error) {
		for value, err := range engine.InOrder(indexedSeq(positions)) {
			if failure != nil {
				t.Errorf("it went on after %v", failure)
			}
			if failure = err; err == nil {
				values = append(values, value)
			}
		}
		return values, failure
	},
	"channel": func(t *testing.T, positions []uint64) ([]int, error) {
		messages := indexedChan(positions...)
		close(messages)
		values, wait := engine.InOrderChan(t.Context(), messages)
		return readToClose(values), wait()
	},
}

func TestInOrderTakesAnyDepthOfDisorder(t *testing.T) {
	rising := make([]uint64, 20*engine.DefaultCapacity)
	for i := range rising {
		rising[i] = uint64(i)
	}
	reversed, shuffled := slices.Clone(rising), slices.Clone(rising)
	slices.Reverse(reversed)
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
	for form, run := range inOrderForms {
		for name, positions := range map[string][]uint64{"empty": nil, "rising": rising, "reversed": reversed, "shuffled": shuffled} {
			want := make([]int, len(positions))
			for pos, i := range indexedSeq(positions) {
				want[pos] = i
			}
			if got, err := run(t, positions); err != nil || !slices.Equal(got, want) {
				t.Errorf("%s, %s: %d values of %d, or in the wrong order: %v", form, name, len(got), len(want), err)
			}
		}
	}
}

func TestInOrderHandsBackWhatItCannotDeliver(t *testing.T) {
	for _, c := range []struct {
		positions []uint64
		values    []int
		err       error
		text      string
		rest      string // {position index}
	}{
		{[]uint64{1}, nil, engine.ErrGap, "position 0 never came", "[{1 0}]"},
		{[]uint64{1 << 60, 1, 3, 0, 5}, []int{3, 1}, engine.ErrGap, "position 2 never came", "[{3 2} {5 4} {1152921504606846976 0}]"},
		{[]uint64{0, 2, 0, 1}, []int{0}, engine.ErrPosition, "0 came twice", "[{2 1} {0 2}]"},
		{[]uint64{2, 3, 2, 0}, nil, engine.ErrPosition, "2 came twice", "[{2 0} {3 1} {2 2}]"},
		{[]uint64{0, 2, math.MaxUint64, 1}, []int{0}, engine.ErrPosition, "18446744073709551615 is above", "[{2 1} {18446744073709551615 2}]"},
	} {
		for form, run := range inOrderForms {
			values, err := run(t, c.positions)
			if !slices.Equal(values, c.values) || !errors.Is(err, c.err) || !strings.Contains(err.Error(), c.text) || fmt.Sprint(handedBack(err)) != c.rest {
				t.Errorf("%s, %v: got %v and %v, with %v", form, c.positions, values, err, handedBack(err))
			}
		}
	}
}

func TestInOrderStopsReadingWithItsReader(t *testing.T) {
	var read, ended int
	ordered := engine.InOrder(func(yield func(uint64, int) bool) {
		defer func() { ended++ }()
		for pos, i := range indexedSeq([]uint64{5, 2, 1, 0, 3}) {
			if read++; !yield(pos, i) {
				return
			}
		}
	})
	// Both loops stop in the middle of a run, with a gap behind it. The second also shows that each loop starts afresh.
	for value, err := range ordered {
		if value != 3 || err != nil {
			t.Errorf("got %d and %v", value, err)
		}
		break
	}
	defer func() {
		if got := recover(); got != 3 || read != 8 || ended != 2 {
			t.Errorf("recovered %v, after %d reads and %d ends of the input", got, read, ended)
		}
	}()
	for value, err := range ordered {
		if err == nil {
			panic(value)
		}
	}
}

// synctest.Test fails if a goroutine is left behind.
func TestInOrderChanLosesNothingWhenCancelled(t *testing.T) {
	for name, c := range map[string]struct {
		positions []uint64
		read      int
		rest      string
	}{
		"before any message": {nil, 0, "[]"},
		"while receiving":    {[]uint64{0, 3, 2}, 1, "[{2 2} {3 1}]"},
		"while sending":      {[]uint64{5, 2, 1, 0}, 1, "[{1 2} {2 1} {5 0}]"},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			messages := make(chan indexed)
			values, wait := engine.InOrderChan(ctx, messages)
			go func() {
				for pos, i := range indexedSeq(c.positions) {
					messages <- indexed{Pos: pos, Value: i}
				}
			}()
			for range c.read {
				<-values
			}
			synctest.Wait()
			cancel()
			for range 2 {
				if err := wait(); !errors.Is(err, context.Canceled) || fmt.Sprint(handedBack(err)) != c.rest {
					t.Errorf("%s: got %v, with %v", name, err, handedBack(err))
				}
			}
			if more := readToClose(values); more != nil {
				t.Errorf("%s: it went on to send %v", name, more)
			}
		})
	}
}

// The input is closed and has no gap, as when cancelled workers leave.
func TestInOrderChanSeesCancellationWithoutBlocking(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	messages := indexedChan(0, 1)
	close(messages)
	values, wait := engine.InOrderChan(ctx, messages)
	if got, err := readToClose(values), wait(); got != nil || !errors.Is(err, context.Canceled) || len(messages) != 2 {
		t.Errorf("got %v and %v, and %d are left in the input", got, err, len(messages))
	}
}

func TestInOrderChanEndsAtABadPositionThoughItsInputIsOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		messages := indexedChan(0, 0, 1)
		values, wait := engine.InOrderChan(context.Background(), messages)
		if got, err := readToClose(values), wait(); len(got) != 1 || !errors.Is(err, engine.ErrPosition) || len(messages) != 1 {
			t.Errorf("got %v and %v, and %d are left in the input", got, err, len(messages))
		}
	})
}

func TestInOrderChanAccountsForEveryMessageWhereverItsReaderStops(t *testing.T) {
	const window = 8
	for stopAt := range 5 * window {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			underWay, results := make(chan struct{}, window), make(chan indexed, window)
			started := 0
			go func() {
				for ; ; started++ {
					select {
					case underWay <- struct{}{}:
						go func(job int) { results <- indexed{Pos: uint64(job), Value: job} }(started)
					case <-ctx.Done():
						return
					}
				}
			}()
			values, wait := engine.InOrderChan(ctx, results)
			var got []int
			for range stopAt {
				got = append(got, <-values)
				<-underWay
			}
			cancel()
			got = append(got, readToClose(values)...)
			synctest.Wait()
			close(results)
			var rest []int
			for _, m := range append(readToClose(results), handedBack(wait())...) {
				rest = append(rest, m.Value)
			}
			slices.Sort(rest)
			want := make([]int, started)
			for job := range want {
				want[job] = job
			}
			if !slices.Equal(append(got, rest...), want) {
				t.Errorf("stopping at %d of %d: got %v, and %v was left", stopAt, started, got, rest)
			}
		})
	}
}
