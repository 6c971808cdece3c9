// Package explore runs threads one step at a time, in every order or in seeded
// ones. It is linked only into tests that are built with the explore tag.
//
// A step is one access to shared memory. Go's atomics are sequentially
// consistent, so these orders are all that a race-free program can show.
package explore

import "iter"

// Thread is one goroutine of a [Program].
type Thread struct {
	Name string
	Run  func()
	Hint int // what the function Hint tells it

	resume func() (struct{}, bool)
	stop   func()
	yield  func(struct{}) bool
	ready  func() bool // nil unless it waits
	done   bool
	// A thread is deterministic, so a hash of all that it has seen stands for its private state.
	history, checkpoint uint64
}

// current is the thread that is taking a step, or nil outside an exploration.
var current *Thread

// abandoned unwinds a thread whose run is cut short.
type abandoned struct{}

// Step lets other threads go first.
func Step() { StepWhen(nil) }

// StepWhen is like [Step], and goes on only when ready holds.
func StepWhen(ready func() bool) {
	t := current
	if t == nil {
		return
	}
	t.ready = ready
	if !t.yield(struct{}{}) {
		panic(abandoned{})
	}
	t.ready = nil
	t.history = Mix(t.history, 0)
}

// Observe records a value that the thread has read.
func Observe(value uint64) {
	if current != nil {
		current.history = Mix(current.history, value)
	}
}

// Checkpoint declares that state is all of the thread's private state, whatever it read on the way. So more runs
// are recognised as having reached the same state.
func Checkpoint(state uint64) {
	current.checkpoint = Mix(0, state)
	current.history = current.checkpoint
}

// Forget says that the thread's private state is now just its last checkpoint and this.
func Forget(state uint64) {
	if current != nil {
		current.history = Mix(current.checkpoint, state)
	}
}

// Hint returns the thread's hint, in an exploration.
func Hint() (hint int, ok bool) {
	if current == nil {
		return 0, false
	}
	return current.Hint, true
}

// Mix folds values into a hash.
func Mix(hash uint64, values ...uint64) uint64 {
	for _, value := range values {
		hash = (hash ^ hash>>32 + 1) * 0x9e3779b97f4a7c15
		hash = (hash ^ hash>>29 ^ value) * 0xbf58476d1ce4e5b9
	}
	return hash
}

// Done reports whether the thread has returned.
func (t *Thread) Done() bool { return t.done }

// Runnable reports whether the thread can take a step.
func (t *Thread) Runnable() bool { return !t.done && (t.ready == nil || t.ready()) }

// start runs the thread up to its first step.
func (t *Thread) start() {
	t.resume, t.stop = iter.Pull(func(yield func(struct{}) bool) {
		defer func() {
			if r := recover(); r != nil && r != (abandoned{}) {
				panic(r)
			}
		}()
		t.yield = yield
		t.Run()
	})
	t.step()
}

func (t *Thread) step() {
	current = t
	_, more := t.resume()
	current, t.done = nil, !more
}

func (t *Thread) abandon() {
	current = t
	t.stop()
	current = nil
}
