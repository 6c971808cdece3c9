//go:build !race

package rocketmq_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	mq "github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/hooks"

	"github.com/reseq/reseq/adapters/internal/contract"
	"github.com/reseq/reseq/adapters/internal/servers"
	"github.com/reseq/reseq/adapters/rocketmq"
	"github.com/reseq/reseq/engine/consumer"
)

// holding blocks one message until it is released or cancelled.
func holding(body string, release <-chan struct{}) handler {
	return func(ctx context.Context, m rocketmq.Message) error {
		if string(m.Value.Body) != body {
			return nil
		}
		select {
		case <-release:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

var oneAtATime = rocketmq.Config{Config: consumer.Config{Order: consumer.Global}}

func TestExampleOutlastsAnOutage(t *testing.T) {
	top := newTopic(t, 4)
	top.send("a1 a2 a3")
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	got, database := "", contract.Outage()
	check(t, consumeOrders(ctx, top.nameServer[0], top.name, func(order string) error {
		if err := database(); err != nil {
			return err
		}
		if got += order; order == "a3" {
			cancel()
		}
		return nil
	}))
	if got != "a1a2a3" {
		t.Errorf("got %q", got)
	}
}

func TestSlowKeyHoldsUpNoOtherOfItsQueue(t *testing.T) {
	top, release := newTopic(t, 1), make(chan struct{})
	top.send("a1 a2" + strings.Repeat(" b", 100)) // more than one fetch
	m := top.join(rocketmq.Config{}, holding("a1", release), mq.WithMaxReconsumeTimes(0))
	m.await(t, 100)
	time.Sleep(7 * time.Second) // the client gets a1 back twice, and must neither give it up nor have it handled again
	top.send("c")
	m.await(t, 101)
	close(release)
	m.expect(t, strings.Repeat("b ", 100)+"c a1 a2")
	m.leave(t)
	if stats := m.Stats(); stats.Received != 103 || stats.Handled != 103 {
		t.Errorf("got %+v", stats)
	}
}

func TestOffsetStopsAtUnfinishedWork(t *testing.T) {
	top := newTopic(t, 1)
	top.send("a b c d")
	first := top.join(rocketmq.Config{DrainTimeout: time.Millisecond}, holding("b", nil), mq.WithMaxReconsumeTimes(0))
	first.await(t, 3)
	time.Sleep(7 * time.Second) // past the limit on reconsuming, were it in force
	first.leave(t)
	top.join(oneAtATime, succeed).expect(t, "b c d")
}

func TestShutdownDrainsAndCommits(t *testing.T) {
	top, release := newTopic(t, 1), make(chan struct{})
	top.send("a" + strings.Repeat(" b", 500))
	first := top.join(rocketmq.Config{}, holding("a", release))
	first.await(t, 500)
	time.AfterFunc(100*time.Millisecond, func() { close(release) })
	first.leave(t)
	top.send("c")
	top.join(oneAtATime, succeed).expect(t, "c")
}

func TestResumesAfterIdling(t *testing.T) {
	top := newTopic(t, 1)
	top.send("a1")
	m := top.join(rocketmq.Config{}, succeed)
	m.expect(t, "a1")
	time.Sleep(3 * time.Second) // long enough for the silence to end the work
	top.send("a2 a3")
	m.expect(t, "a1 a2 a3")
}

func TestRebalanceHandsOverWithNoRepeat(t *testing.T) {
	top := newTopic(t, 4)
	const keys, each = "abcdefgh", 100
	for i := range each {
		for _, key := range keys {
			top.send(fmt.Sprintf("%c%d", key, i))
		}
	}
	var next [len(keys)]atomic.Int64
	var hurry atomic.Bool
	handle := func(_ context.Context, m rocketmq.Message) error {
		if !hurry.Load() {
			time.Sleep(200 * time.Millisecond)
		}
		if want := fmt.Sprint(m.Key, next[m.Key[0]-'a'].Add(1)-1); string(m.Value.Body) != want {
			t.Errorf("got %s, want %s", m.Value.Body, want)
		}
		return nil
	}
	config := rocketmq.Config{Config: consumer.Config{Order: consumer.ByPartition}} // so nothing is finished beyond a commit
	first := top.join(config, handle)
	first.await(t, 20)
	second := top.join(config, handle)
	second.await(t, 1)
	hurry.Store(true)
	eventually(t, "all messages", func() bool { return len(first.messages())+len(second.messages()) >= len(keys)*each })
}

func TestStopLeavesTheMessageUncommitted(t *testing.T) {
	top := newTopic(t, 1)
	top.send("a1 a2 a3")
	err := top.join(rocketmq.Config{}, func(_ context.Context, m rocketmq.Message) error {
		if m.Offset == 1 {
			return consumer.ErrPermanent
		}
		return nil
	}).wait()
	if stop, ok := errors.AsType[*consumer.StopError](err); !ok || stop.Offset != 1 {
		t.Fatalf("got %v", err)
	}
	top.join(oneAtATime, succeed).expect(t, "a2 a3")
}

func TestTags(t *testing.T) {
	top := newTopic(t, 1)
	for _, tag := range []string{"paid", "seen", "sent"} {
		check(t, top.producer.Send(t.Context(), top.message(tag).WithTag(tag)))
	}
	config := oneAtATime
	config.Tags = "paid || sent"
	top.join(config, succeed).expect(t, "paid sent")
}

// The client commits no offset of a message that it has filtered out, so a shutdown must not wait for one.
func TestShutdownAfterFilteredMessages(t *testing.T) {
	top := newTopic(t, 1)
	for _, tag := range []string{"paid", "seen", "sent"} {
		check(t, top.producer.Send(t.Context(), top.message(tag).WithTag(tag)))
	}
	config := oneAtATime
	config.Tags, config.DrainTimeout = "paid || sent", time.Millisecond
	first := top.join(config, holding("sent", nil))
	eventually(t, "one to be left", func() bool { s := first.Stats(); return s.Received == 2 && s.Backlog == 1 })
	first.leave(t)
	top.join(config, succeed).expect(t, "sent")
}

func TestReorderAndDeadLetters(t *testing.T) {
	top := newTopic(t, 1)
	letters := createTopic(t, servers.NewName(), 1)
	for _, pos := range []uint64{1, 0, 1, 3} {
		message := top.message(fmt.Sprint("a", pos))
		check(t, rocketmq.Stamp(message, pos))
		check(t, top.producer.Send(t.Context(), message))
	}
	check(t, top.producer.Send(t.Context(), top.message("b").WithDelayTimeLevel(1))) // with no position
	config := rocketmq.Config{DeadLetterTopic: letters.name, DeadLetterProducer: letters.producer}
	config.Reorder = &consumer.Reorder{MaxWait: time.Second, Positions: consumer.NewMemoryPositions(2)}
	m := top.join(config, succeed)
	m.expect(t, "a0 a1 a3")
	eventually(t, "two letters", func() bool { return m.Stats().DeadLettered == 2 })
	m.leave(t)

	got := letters.join(oneAtATime, succeed).await(t, 2)
	slices.SortFunc(got, func(a, b rocketmq.Message) int { return strings.Compare(a.Key, b.Key) })
	gap := (&consumer.GapError{First: 2, Count: 1}).Error()
	for i, want := range []struct{ key, body, offset, cause string }{{"a", gap, "-1", gap}, {"b", "b", "4", "no whole number"}} {
		letter := got[i].Value
		if got[i].Key != want.key || string(letter.Body) != want.body || !strings.Contains(letter.GetProperty("reseq-error"), want.cause) || letter.GetProperty("DELAY") != "" ||
			letter.GetProperty("reseq-offset") != want.offset || letter.GetProperty("reseq-topic") != top.name || letter.GetProperty("reseq-partition") != "0" {
			t.Errorf("got %v, want %v", letter, want)
		}
	}
	top.send("c")
	top.join(oneAtATime, succeed).expect(t, "c")
}

func TestRefusedDeadLetterIsNotCommitted(t *testing.T) {
	top := newTopic(t, 1)
	top.send("a1 a2")
	m := top.join(rocketmq.Config{DeadLetterTopic: "no such name!", DeadLetterProducer: top.producer},
		func(context.Context, rocketmq.Message) error { return consumer.ErrPermanent })
	eventually(t, "two refusals", func() bool { return m.Stats().Failures >= 3 })
	if m.leave(t); m.Stats().DeadLettered != 0 {
		t.Errorf("got %+v", m.Stats())
	}
	top.join(oneAtATime, succeed).expect(t, "a1 a2")
}

func TestSoleConsumerRefusesASecondMember(t *testing.T) {
	top := newTopic(t, 2)
	top.send("a")
	top.join(rocketmq.Config{}, succeed).expect(t, "a")
	reorder := &consumer.Reorder{SoleConsumer: true, Positions: consumer.NewMemoryPositions(1)}
	expectError(t, top.join(rocketmq.Config{Config: consumer.Config{Reorder: reorder}}, succeed).wait(), "has 2 members")
}

func TestRunRefusesMisuse(t *testing.T) {
	top := newTopic(t, 1)
	for want, setup := range map[string]struct{ topic, group string }{"may not exist": {servers.NewName(), top.name}, "consumerGroup": {top.name, ""}} {
		c, err := rocketmq.NewConsumer(rocketmq.Config{Topic: setup.topic}, succeed, options(top.nameServer, setup.group)...)
		check(t, err)
		expectError(t, c.Run(t.Context()), want)
		expectError(t, c.Run(t.Context()), "twice")
	}
}

func TestNewConsumerRefusesMisuse(t *testing.T) {
	for want, config := range map[string]rocketmq.Config{
		"Topic is required": {},
		"DrainTimeout":      {Topic: "t", DrainTimeout: -1},
		"need each other":   {Topic: "t", DeadLetterTopic: "d"},
		"that is consumed":  {Topic: "t", DeadLetterTopic: "t", DeadLetterProducer: &rocketmq.Producer{}},
		"retry topic":       {Topic: "t", DeadLetterTopic: "%RETRY%g", DeadLetterProducer: &rocketmq.Producer{}},
		"Workers":           {Topic: "t", Config: consumer.Config{Workers: -1}},
	} {
		_, err := rocketmq.NewConsumer(config, succeed)
		expectError(t, err, want)
	}
	_, err := rocketmq.NewConsumer(rocketmq.Config{Topic: "t"}, nil)
	expectError(t, err, "handler")
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func TestReplacedOptionsAreWarnedOf(t *testing.T) {
	top := newTopic(t, 1)
	var log contract.Log
	top.join(rocketmq.Config{Logger: log.Logger()}, succeed, mq.WithConsumerOrder(true), mq.WithPullBatchSize(10),
		mq.WithStrategy(mq.AllocateByAveragelyCircle), mq.WithConsumerModel(mq.BroadCasting), mq.WithFilterMessageHook([]hooks.FilterMessageHook{nil}))
	log.Await(t, `the group has changed this member's queues" topic=`+top.name+" queues=1 members=1")
	if !log.Has(`options="[WithConsumerModel WithFilterMessageHook WithStrategy]"`) {
		t.Errorf("the log has %s", &log)
	}
}
