package cache

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"
)

// ErrOverloaded means that a load would have had to wait over a second for its turn under [Config.LoadsPerSecond].
var ErrOverloaded = errors.New("too many loads")

const maxWait = time.Second

// share joins the load of those who got the same lease, or starts it.
func (c *Cache[V]) share(ctx context.Context, key, lease string) (Entry, error) {
	flight := c.flights.DoChan(fmt.Sprintf("%d:%s%s", len(key), key, lease), func() (any, error) {
		return c.refresh(context.WithoutCancel(ctx), key, lease)
	})
	select {
	case <-ctx.Done():
		return Entry{}, ctx.Err()
	case outcome := <-flight:
		entry, _ := outcome.Val.(Entry)
		return entry, outcome.Err
	}
}

func (c *Cache[V]) refresh(ctx context.Context, key, lease string) (Entry, error) {
	// Another load may have filled the key, and ended, since the caller's miss.
	readCtx, cancel := context.WithTimeout(ctx, c.config.Timeout)
	defer cancel()
	if entry, err := c.read(readCtx, key); err == nil && entry.Lease == "" {
		return entry, nil
	}
	data, err := c.load(ctx, key)
	if err != nil {
		return Entry{}, err
	}
	fillCtx, cancel := context.WithTimeout(ctx, c.config.Timeout)
	defer cancel()
	if err := c.config.Store.Fill(fillCtx, c.config.Name, key, lease, data, c.config.TTL+c.config.StaleFor); err != nil {
		c.warn("cache: a loaded value could not be stored", key, err)
	}
	return Entry{HasValue: true, Value: data}, nil
}

// load starts the timeout after the wait, or a full queue would leave every load too little time.
func (c *Cache[V]) load(ctx context.Context, key string) (data []byte, err error) {
	defer func() { // no caller could recover a panic on a shared load's goroutine
		if cause := recover(); cause != nil {
			err = fmt.Errorf("loading: panic: %v\n%s", cause, debug.Stack())
		}
	}()
	waitCtx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	if err := c.limiter.Wait(waitCtx); err != nil {
		return nil, errors.Join(ErrOverloaded, ctx.Err())
	}
	ctx, cancel = context.WithTimeout(ctx, c.config.Timeout)
	defer cancel()
	value, err := c.config.Load(ctx, key)
	if err != nil {
		return nil, fmt.Errorf("loading: %w", err)
	}
	data, err = c.config.Codec.Encode(value)
	if err != nil {
		return nil, fmt.Errorf("encoding the value: %w", err)
	}
	return data, nil
}
