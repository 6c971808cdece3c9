package engine

import (
	"context"
	"errors"
	"math/bits"
	"runtime"
	"sync/atomic"

	"github.com/reseq/reseq/engine/internal/handoff"
)

const (
	laneSlots          = 1024
	minLanes, maxLanes = 8, 64
	// Waking a parked goroutine takes longer than this many looks, of half a microsecond each.
	spinsBeforeParking = 10
	waitingCalls       = 16
)

func (s *shell[M]) init() {
	cores, spins := runtime.GOMAXPROCS(0), spinsBeforeParking
	if cores == 1 {
		spins = 0 // nobody could make progress meanwhile
	}
	lanes := min(max(1<<bits.Len(uint(2*cores-1)), minLanes), maxLanes)
	s.queue, s.calls, s.ended = handoff.New[M](lanes, laneSlots, spins), make(chan call, waitingCalls), make(chan struct{})
}

// shell gives a pure core its queue, its goroutine and real time.
type shell[M any] struct {
	queue   *handoff.Queue[M]
	calls   chan call
	ended   chan struct{} // closed when Run returns
	started atomic.Bool
}

// core is an engine as the shell drives it: taking messages in and giving up
// on them are separate steps, so that the shell can look at the queue in between.
type core[M any] interface {
	// mark notes the time, and the requests so far, before the queue is looked at.
	mark(now Time)
	// beforeLook precedes each look at the queue, of which a turn may have several.
	beforeLook()
	// take sends, holds or drops each message, and gives up on nothing.
	take(now Time, messages []M)
	// overdue reports whether something must be given up, judging by the time
	// and requests of the mark, and by the messages taken before it.
	overdue() bool
	// giveUp acts once on what overdue has just found.
	giveUp()
	// sent changes with every call of the handler, any of which may be slow.
	sent() uint64
	Deadline() (at Time, ok bool)
	Flush(now Time)
	// beforeCall keeps the next method that is called from firing deadlines, which only overdue may find.
	beforeCall()
	// publish shows the core's state to other goroutines.
	publish()
	// requestHalt makes the next send panic with errHalted. Any goroutine may call it.
	requestHalt()
	// abandon returns what is held, and what a panic left of the last take.
	abandon() []M
	// reject drops a message as aborted.
	reject(message M)
}

// putInParts offers a batch in parts of at most size. Put says how much of each it queued.
func putInParts[M any](batch []M, size int, put func(part []M) (int, error)) error {
	for {
		n, err := put(batch[:min(len(batch), size)])
		if err != nil {
			return &BatchError[M]{batch, err}
		}
		if batch = batch[n:]; len(batch) == 0 {
			return nil
		}
	}
}

var errHalted = errors.New("engine: halted")

func (s *shell[M]) run(ctx context.Context, core core[M], closeInput func()) (err error) {
	if s.started.Swap(true) {
		return errors.New("engine: Run was called twice")
	}
	defer close(s.ended)
	defer context.AfterFunc(ctx, func() {
		core.requestHalt()
		closeInput()
	})()
	r := runLoop[M]{queue: s.queue, calls: s.calls, core: core, now: Now(), alarmAt: earliest}
	defer r.stopAlarm()
	flushed := false
	defer func() {
		if flushed {
			return
		}
		failure := recover()
		if cause, _ := failure.(error); errors.Is(cause, errHalted) {
			failure = nil
		}
		err = ctx.Err()
		closeInput()
		r.abort(failure)
	}()
	for ctx.Err() == nil && !flushed {
		flushed = r.turn()
	}
	return nil
}
