package explore

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
)

// A run that takes this many steps is a livelock.
const maxSteps = 100_000

// Program is a fresh set of threads on fresh shared state.
type Program struct {
	Threads []*Thread
	// Check is called after every step.
	Check func() error
	// Shared hashes all that the threads and Check share. Only [All] needs it.
	Shared func() uint64
}

// All tries every order of steps, and returns how many states there were. It
// cuts a run short where it meets a state that was explored before.
func All(newProgram func() Program) (states int, err error) {
	type branch struct {
		depth  int
		thread uint8
	}
	var (
		seen    = map[uint64]bool{}
		path    []uint8
		pending []branch
	)
	for {
		r := newRun(newProgram())
		for _, thread := range path {
			r.step(thread)
		}
		for r.check(); r.err == nil; r.check() {
			state, runnable := r.state(), r.runnable()
			if seen[state] || len(runnable) == 0 {
				break
			}
			seen[state] = true
			for _, other := range runnable[1:] {
				pending = append(pending, branch{len(r.path), other})
			}
			r.step(runnable[0])
		}
		for _, t := range r.Threads {
			t.abandon()
		}
		if r.err != nil || len(pending) == 0 {
			return len(seen), r.err
		}
		next := pending[len(pending)-1]
		path, pending = r.path[:next.depth], pending[:len(pending)-1]
		path = append(path, next.thread)
	}
}

// Seeded runs one order of steps. Threads run in bursts of very different
// lengths, which reaches more than an even choice at each step does.
func Seeded(seed uint64, p Program) error {
	random, r := rand.New(rand.NewPCG(seed, 0)), newRun(p)
	for r.check(); r.err == nil && len(r.runnable()) > 0; {
		runnable := r.runnable()
		thread := runnable[random.IntN(len(runnable))]
		for burst := 1 << random.IntN(6); burst > 0 && r.err == nil && r.Threads[thread].Runnable(); burst -= 1 + random.IntN(2) {
			r.step(thread)
			r.check()
		}
	}
	return r.err
}

type run struct {
	Program
	path []uint8 // the thread of each step so far
	err  error
}

func newRun(p Program) *run {
	for _, t := range p.Threads {
		t.start()
	}
	return &run{Program: p}
}

func (r *run) step(thread uint8) {
	r.path = append(r.path, thread)
	r.Threads[thread].step()
}

func (r *run) runnable() (threads []uint8) {
	for i, t := range r.Threads {
		if t.Runnable() {
			threads = append(threads, uint8(i))
		}
	}
	return threads
}

func (r *run) state() uint64 {
	state := r.Shared()
	for _, t := range r.Threads {
		state = Mix(state, t.history)
	}
	return state
}

func (r *run) check() {
	err := r.Check()
	if err == nil && len(r.path) > maxSteps {
		err = errors.New("livelock")
	}
	if err == nil && len(r.runnable()) == 0 {
		for _, t := range r.Threads {
			if !t.done {
				err = fmt.Errorf("deadlock: %s waits for good", t.Name)
			}
		}
	}
	if err != nil {
		r.err = fmt.Errorf("%w, after the steps %s", err, r.describe())
	}
}

// describe spells the start of the path, as in "a×3 b×1".
func (r *run) describe() string {
	var bursts []string
	for start, end := 0, 1; end <= len(r.path) && len(bursts) < 100; end++ {
		if end == len(r.path) || r.path[end] != r.path[start] {
			bursts = append(bursts, fmt.Sprintf("%s×%d", r.Threads[r.path[start]].Name, end-start))
			start = end
		}
	}
	return strings.Join(bursts, " ")
}
