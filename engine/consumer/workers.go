package consumer

import (
	"context"
	"errors"
	"math"
	"runtime"
	"time"

	"github.com/reseq/reseq/engine"
)

const (
	noAlarm engine.Time = math.MaxInt64

	quickCall = 2 * time.Microsecond
	fullPace  = 500 * time.Nanosecond // between calls; workers that pass the lock between cores do no better
)

var errExited = errors.New("consumer: the call ended its goroutine")

// react follows every change of the scheduler, with the lock held.
func (c *Consumer[T]) react() {
	for _, p := range c.pushes {
		if c.scheduler.isWorthFeeding(p) {
			c.scheduler.feed(p)
		}
	}
	if j := c.scheduler.journal; j != nil && len(j.records) > 0 && !j.writing {
		j.writing = true
		go c.writeJournal()
	}
	for _, w := range c.waiters {
		if !w.isWoken && w.holds() {
			w.isWoken = true
			close(w.woken)
		}
	}
	if c.ctx == nil {
		return
	}
	// Workers call each other one at a time, so quick handlers are left to a few.
	if !c.waking && c.mayStart() && c.scheduler.nextLane() != nil {
		if c.waking = true; c.idlers > 0 {
			c.idlers--
			c.idle.Signal()
		} else {
			go c.work()
		}
	}
	if at, ok := c.scheduler.Deadline(); ok && at < c.alarmAt && (!c.ended || c.scheduler.stats.Running > 0) {
		if c.alarmAt = at; c.alarm == nil {
			c.alarm = time.AfterFunc(at.Sub(engine.Now()), c.ring)
		} else {
			c.alarm.Reset(at.Sub(engine.Now()))
		}
	}
}

func (c *Consumer[T]) mayStart() bool { return !c.ended && c.ctx.Err() == nil }

func (c *Consumer[T]) ring() {
	c.lock.Lock()
	defer c.lock.Unlock()
	c.alarmAt = noAlarm
	for _, hung := range c.scheduler.Advance(engine.Now()) {
		hung.cancel(ErrHung)
	}
	c.react()
}

func (c *Consumer[T]) work() {
	c.lock.Lock()
	defer c.lock.Unlock()
	c.waking = false
	for now := engine.Now(); c.mayStart(); {
		task := c.scheduler.Next(now)
		if c.react(); task != nil {
			var isInTheWay bool
			if now, isInTheWay = c.perform(task); !isInTheWay {
				continue
			}
			if !c.waking {
				now = c.standBy()
				continue
			}
			c.react()
		}
		if c.idlers >= c.scheduler.config.Workers { // it had hung, and was replaced
			return
		}
		c.idlers++
		c.idle.Wait()
		c.waking, now = false, engine.Now()
	}
	c.react()
}

// standBy keeps a worker, and with it all idle ones, away from the lock while the others start calls faster than they
// could with its help. It watches without sleeping, so that it is there within microseconds when a call is slow.
func (c *Consumer[T]) standBy() (now engine.Time) {
	c.waking = true
	c.react()
	c.lock.Unlock()
	for {
		since, calls := engine.Now(), c.calls.Load()
		for range 128 {
			now = engine.Now()
		}
		if now.Sub(since) >= time.Duration(c.calls.Load()-calls)*fullPace {
			break
		}
		runtime.Gosched()
	}
	c.lock.Lock()
	c.waking = false
	return now
}

// perform runs a task without the lock. It returns the time at which it was done,
// and whether the call was so quick that the worker only competes with others for the lock.
func (c *Consumer[T]) perform(task *Task[T]) (now engine.Time, isInTheWay bool) {
	c.calls.Add(1)
	a := task.from
	if a.ctx == nil {
		a.ctx, a.cancel = context.WithCancelCause(c.ctx)
	}
	ctx, err := a.ctx, errExited
	if c.scheduler.config.Timeout > 0 {
		ctx, task.cancel = context.WithCancelCause(ctx)
	}
	c.lock.Unlock()
	defer func() {
		now = engine.Now()
		if !c.lock.TryLock() {
			c.lock.Lock()
			isInTheWay = now.Sub(task.started) < quickCall && c.scheduler.stats.Running > 1
		}
		if task.cancel != nil {
			task.cancel(nil)
		}
		if c.scheduler.Done(now, task, err); err == errExited { //nolint:errorlint // it is never wrapped
			c.react()
		}
	}()
	err = task.Run(ctx)
	return now, false
}
