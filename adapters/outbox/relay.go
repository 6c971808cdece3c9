package outbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/reseq/reseq/engine/consumer"
	"github.com/reseq/reseq/internal/ratelog"
)

// Publisher sends messages with their positions, and returns a result for each. No two have the same topic and key.
// A result is nil only once the broker has stored the message. One that wraps [consumer.ErrPermanent] parks
// the key, and after any other the message is sent again. Each broker's package has one.
type Publisher func(ctx context.Context, messages []Message) []error

// RelayConfig is a relay's. The zero value is valid.
type RelayConfig struct {
	Batch    int           // rows that are read at once, unless they reach 16 MiB first; default 1,000
	Interval time.Duration // between reads that find little; default 20 ms
	// Lease is how long the shards of a relay that has died stay unserved, and how long a Publisher may take. Default 15 s.
	Lease time.Duration
	// Logger gets the errors that the relay outlasts, at a bounded rate. The default is slog's.
	Logger *slog.Logger
}

const (
	maxBatch   = 10_000
	maxBackoff = time.Second
	maxLeftOut = 2 * time.Second
)

type relay struct {
	*Outbox
	RelayConfig
	publish Publisher

	name    string
	shards  []int // that it has leased, rising
	renewAt time.Time

	// A pass reads the shards in turn, so that a long one keeps no other waiting.
	nextShard int
	hasMore   bool // this pass has left rows that it could have published
	limit     int  // rows for the next read
	failing   failing
	deleting  chan error // the result for the last batch, unless it was taken
}

// Relay publishes messages and deletes them, until ctx ends; it then returns nil. It outlasts outages of the database
// and the broker, and fails only if the config or the tables are unfit at its start. Run as many as you like: they share the keys.
//
// Each message is published at least once, and its first copy only after that of the key's message before it.
func (o *Outbox) Relay(ctx context.Context, publish Publisher, config RelayConfig) error {
	switch {
	case publish == nil || o.tables.DB == nil:
		return errors.New("outbox: a relay needs a Publisher and Database.DB")
	case config.Batch < 0 || config.Batch > maxBatch:
		return fmt.Errorf("outbox: RelayConfig.Batch is %d; it must be from 0 to %d", config.Batch, maxBatch)
	case config.Interval < 0 || config.Lease < 0:
		return errors.New("outbox: RelayConfig.Interval and Lease must not be negative")
	}
	r := &relay{Outbox: o, publish: publish, name: rand.Text(), RelayConfig: RelayConfig{
		Batch: cmp.Or(config.Batch, 1000), Interval: cmp.Or(config.Interval, 20*time.Millisecond),
		Lease: cmp.Or(config.Lease, 15*time.Second), Logger: ratelog.New(cmp.Or(config.Logger, slog.Default())),
	}}
	r.limit = r.Batch
	if err := r.addShards(ctx); err != nil && ctx.Err() == nil {
		return fmt.Errorf("outbox: starting a relay, which needs the tables of CreateTables: %w", err)
	}
	defer r.leave(ctx)
	for backoff := r.Interval; ctx.Err() == nil; {
		wait, err := r.step(ctx)
		if err == nil {
			backoff = r.Interval
		} else if ctx.Err() == nil {
			r.Logger.Warn("outbox: relaying failed, and will be tried again", "error", err)
			wait, backoff = backoff, min(2*backoff, max(maxBackoff, r.Interval))
		}
		select {
		case <-ctx.Done():
		case <-time.After(min(wait, r.Lease/3)):
		}
	}
	return nil
}

// step relays one batch, and returns how long to wait before the next.
func (r *relay) step(ctx context.Context) (wait time.Duration, err error) {
	began := time.Now()
	rows, isFull, err := r.readNext(ctx)
	if err != nil {
		return 0, err
	}
	reading := time.Since(began)
	published, failure := r.publishInOrder(ctx, rows)
	r.totals.published.Add(uint64(len(published)))
	err = r.awaitDeletion()
	r.startDeletion(ctx, published)
	if err != nil {
		return 0, err
	}
	switch {
	case failure == nil:
	case len(published) > 0:
		r.Logger.Warn("outbox: some messages were not published, and their keys wait", "error", failure)
	case isFull && ctx.Err() == nil:
		r.Logger.Warn("outbox: a whole batch was not published, and is left out for a while", "error", failure)
		r.leaveOut(rows)
	default:
		return 0, failure
	}
	wasCutShort := failure == nil && len(published) < len(rows)
	if len(published) > 0 && (isFull || wasCutShort) {
		r.hasMore = true
	}
	if r.nextShard < shards || r.hasMore {
		return 0, nil
	}
	return max(r.Interval, reading), nil // a read that is slow and finds little must not keep the database busy
}

// readNext reads from the next shard on, and moves the pass beyond the last shard that it reached.
func (r *relay) readNext(ctx context.Context) (rows []row, isFull bool, err error) {
	mustRenew := !time.Now().Before(r.renewAt)
	if mustRenew || r.nextShard == shards || !r.failing.isEmpty() { // the last batch's shards may then be read again, here or by another relay
		if err := r.awaitDeletion(); err != nil {
			return nil, false, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, r.Lease)
	defer cancel()
	if mustRenew {
		if err := r.renew(ctx); err != nil {
			return nil, false, err
		}
	}
	if !r.failing.isEmpty() && time.Now().After(r.failing.until) {
		r.nextShard, r.failing = r.failing.nextShard, failing{}
	}
	if r.nextShard == shards {
		r.nextShard, r.hasMore = 0, false
	}
	first, _ := slices.BinarySearch(r.shards, r.nextShard)
	rows, size, err := r.readRows(ctx, r.shards[first:], &r.failing, r.limit)
	if err != nil {
		return nil, false, fmt.Errorf("reading the outbox: %w", err)
	}
	isFull = len(rows) == r.limit || size >= maxReadSize
	r.nextShard = shards
	if isFull {
		last := rows[len(rows)-1]
		r.nextShard = shardOf(last.Topic, last.Key) + 1
	}
	if len(rows) > 0 { // Aim at half the bound, as to cut a read off costs its connection.
		averageSize := size/len(rows) + 1
		r.limit = min(max(maxReadSize/2/averageSize, 1), r.Batch)
	}
	return rows, isFull, nil
}

// startDeletion runs while later shards are read and published. It goes on at a shutdown, or the rows would be published again.
func (r *relay) startDeletion(ctx context.Context, published []int64) {
	result := make(chan error, 1)
	r.deleting = result
	go func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), r.Lease)
		defer cancel()
		result <- r.deleteRows(ctx, published)
	}()
}

func (r *relay) awaitDeletion() error {
	result := r.deleting
	if result == nil {
		return nil
	}
	r.deleting = nil
	return <-result
}

func (r *relay) leaveOut(rows []row) {
	if r.failing.isEmpty() {
		r.failing.nextShard = r.nextShard
	}
	r.failing.add(rows)
	r.failing.until = time.Now().Add(min(r.Lease/3, maxLeftOut))
	r.hasMore = true
}

// publishInOrder sends the first row of every key, then the second of those whose first was stored, and so on.
// It stops early when the lease is due for renewal. It returns the ids that were stored, and one of the failures.
func (r *relay) publishInOrder(ctx context.Context, rows []row) (published []int64, failure error) {
	for queues := byKey(rows); len(queues) > 0 && ctx.Err() == nil; {
		results, rest := r.publishHeads(ctx, queues), queues[:0]
		for i, queue := range queues {
			switch err := results[i]; {
			case err == nil:
				published = append(published, queue[0].id)
				if len(queue) > 1 {
					rest = append(rest, queue[1:])
				}
			case errors.Is(err, consumer.ErrPermanent):
				r.totals.failures.Add(1)
				r.park(ctx, queue[0], err)
			default:
				r.totals.failures.Add(1)
				failure = fmt.Errorf("topic %q, key %q, position %d: %w", queue[0].Topic, queue[0].Key, queue[0].Pos, err)
			}
		}
		queues = rest
		if !time.Now().Before(r.renewAt) {
			break
		}
	}
	return published, failure
}

// publishHeads returns a result for the first row of each queue. One that is damaged is refused here.
func (r *relay) publishHeads(ctx context.Context, queues [][]row) []error {
	results, messages := make([]error, len(queues)), make([]Message, 0, len(queues))
	for i, queue := range queues {
		m := queue[0].Message
		m.Headers, results[i] = decodeHeaders(queue[0].headers)
		if results[i] == nil {
			messages = append(messages, m)
		}
	}
	answers := r.send(ctx, messages)
	for i := range results {
		if results[i] == nil {
			results[i], answers = answers[0], answers[1:]
		}
	}
	return results
}

// send returns a result for each message, whatever the Publisher does.
func (r *relay) send(ctx context.Context, messages []Message) []error {
	if len(messages) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, r.Lease)
	defer cancel()
	results := r.publish(ctx, messages)
	if len(results) != len(messages) {
		return slices.Repeat([]error{fmt.Errorf("the Publisher gave %d results for %d messages", len(results), len(messages))}, len(messages))
	}
	return results
}

func byKey(rows []row) (queues [][]row) {
	places := make(map[topicKey]int, len(rows))
	for i, row := range rows {
		key := topicKey{row.Topic, row.Key}
		if place, ok := places[key]; ok {
			queues[place] = append(queues[place], row)
		} else {
			places[key], queues = len(queues), append(queues, rows[i:i+1:i+1])
		}
	}
	return queues
}
