package handoff

import "context"

// Window holds back the positions above a limit.
// One goroutine moves it, and any may wait.
type Window struct {
	limit  word
	closed word
	// A waiter uses the signal of its position, so a rise wakes few in vain.
	reached []signal
}

// NewWindow returns a window that spreads its waiters over so many signals.
func NewWindow(limit uint64, signals int) *Window {
	w := &Window{reached: make([]signal, signals)}
	w.limit.Store(limit)
	return w
}

// Limit returns the highest position that may pass.
func (w *Window) Limit() uint64 { return w.limit.Load() }

// Await parks until pos may pass.
func (w *Window) Await(ctx context.Context, pos uint64) error {
	for pos > w.Limit() {
		knowsOnly("ahead")
		reached := w.reached[pos%uint64(len(w.reached))].arm()
		if w.closed.Load() != 0 {
			return ErrClosed
		}
		if pos <= w.Limit() {
			break
		}
		if err := wait(ctx, reached); err != nil {
			return err
		}
	}
	return nil
}

// Move lets the positions up to limit pass.
func (w *Window) Move(limit uint64) {
	old, signals := w.Limit(), uint64(len(w.reached))
	if limit == old {
		return
	}
	w.limit.Store(limit)
	for i := range min(max(limit, old)-old, signals) {
		w.reached[(limit-i)%signals].fire()
	}
}

// Close fails all waits, now and later.
func (w *Window) Close() {
	w.closed.Store(1)
	for i := range w.reached {
		w.reached[i].fire()
	}
}
