package consumer

import (
	"context"
	"slices"

	"github.com/reseq/reseq/engine"
)

// push is a call of Push. While it is blocked, whoever makes room offers its next messages. That spares a
// wake-up for each of them, and keeps the scheduler's memory in the cache of one core.
type push[T any] struct {
	to   *Assignment[T]
	rest []Message[T]
	err  error
}

// Push takes a partition's next messages, and blocks while it has no room. If it
// returns [ErrRevoked], [ErrClosed] or another error, it took only the first n.
// Call it for one partition from one goroutine at a time, so that offsets rise.
func (c *Consumer[T]) Push(ctx context.Context, a *Assignment[T], messages ...Message[T]) (n int, err error) {
	c.lock.Lock()
	defer c.lock.Unlock()
	defer c.react()
	c.scheduler.tick(engine.Now())
	p := push[T]{to: a, rest: messages}
	c.scheduler.feed(&p)
	if p.isOver() {
		return len(messages) - len(p.rest), p.err
	}
	left, err := c.awaitRoom(ctx, &push[T]{to: a, rest: p.rest})
	return len(messages) - left, err
}

func (c *Consumer[T]) awaitRoom(ctx context.Context, p *push[T]) (left int, err error) {
	s := c.scheduler
	s.block(s.now, p.to)
	c.pushes = append(c.pushes, p)
	c.react()
	if err := c.await(ctx, p.isOver); err != nil {
		p.err = err
	}
	c.pushes = slices.DeleteFunc(c.pushes, func(other *push[T]) bool { return other == p })
	s.unblock(engine.Now(), p.to)
	return len(p.rest), p.err
}

func (p *push[T]) isOver() bool { return len(p.rest) == 0 || p.err != nil }

// isWorthFeeding lets a little room gather while the workers have other work, as offers in a row overlap their cache misses.
func (s *Scheduler[T]) isWorthFeeding(p *push[T]) bool {
	return s.Room(p.to) >= min(len(p.rest), s.config.MaxUncommitted/128) || s.ready.first() == nil || p.to.revoked || s.closed || s.err != nil
}

// feed offers as many of a push's messages as are taken now.
func (s *Scheduler[T]) feed(p *push[T]) {
	for !p.isOver() {
		if s.closed || s.err != nil {
			p.err = ErrClosed
		} else if !s.takes(p.to, &p.rest[0]) {
			return
		} else if p.err = s.offer(p.to, &p.rest[0]); p.err == nil {
			p.rest = p.rest[1:]
		}
	}
}
