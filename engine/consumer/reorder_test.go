package consumer_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/reseq/reseq/engine/consumer"
)

func reordering(maxUncommitted int) consumer.Config {
	return consumer.Config{
		MaxUncommitted: maxUncommitted, OnFailure: consumer.DeadLetter,
		Reorder: &consumer.Reorder{MaxWait: time.Second, Positions: consumer.NewMemoryPositions(10)},
	}
}

func TestPositionIsStoredBetweenHandlerAndCommit(t *testing.T) {
	s := newScript(t, reordering(10), true)
	s.offer("a0@1 a1@0")
	s.runs("load a0", "handle a1", "save a1", "ack a1", "handle a0")
	s.commits("0 [{1 2}]")
	s.runs("save a0", "ack a0")
	s.commits("2 []")
}

func TestAfterACrashOnlyTheUnsavedPositionRepeats(t *testing.T) {
	config := reordering(10)
	s := newScript(t, config, false)
	s.offer("a0@0 a1@1")
	s.runs("load a0", "handle a0", "save a0", "handle a1")

	s = newScript(t, config, false)
	s.offer("a0@0 a1@1")
	s.runs("load a0", "handle a1", "save a1")
	s.commits("2 []")
	wantEqual(t, "Duplicates", s.stats().Duplicates, 1)
}

func TestGapsAndLateMessagesGoToThePolicyBeforeAnyCommit(t *testing.T) {
	s := newScript(t, reordering(10), false)
	s.offer("a0@2")
	s.runs("load a0")
	s.after(time.Second)
	s.runs("dead-letter a-1")
	wantEqual(t, "the cause", s.cause.Error(), "consumer: positions 0 to 1 never came")
	s.commits("0 []")
	s.runs("save a-1", "handle a0", "save a0")
	s.offer("a1@1")
	s.runs("load a1")
	s.commits("1 []")
	s.runs("dead-letter a1")
	wantEqual(t, "the cause", s.cause, consumer.ErrLate)
	s.commits("2 []")
}

func TestRepeatFromBeforeAForgottenGapIsLate(t *testing.T) {
	s := newScript(t, reordering(10), false)
	for i := range 18 {
		s.offer(fmt.Sprintf("a%d@%d", i, 2*i+1))
		s.runs(fmt.Sprint("load a", i))
		s.after(time.Second)
		s.runs("dead-letter a-1", "save a-1", fmt.Sprint("handle a", i), fmt.Sprint("save a", i))
	}
	s.offer("a20@0 a21@1 a22@3")
	s.runs("load a20", "dead-letter a20", "dead-letter a21")
	s.commits("23 []")
}

func TestBackPressureKeepsNoAwaitedPositionOutAndCausesNoGap(t *testing.T) {
	s := newScript(t, reordering(2), false)
	s.offer("-0 a1@100")
	s.starts("handle 0", "load a1")
	s.ends("load a1", nil)
	s.after(time.Hour)
	s.starts()
	wantEqual(t, "the error for another position", s.try("a2@1"), consumer.ErrFull)
	s.offer("a2@0")
	wantEqual(t, "the error while the key has work", s.try("a3@1"), consumer.ErrFull)
	s.runs("handle a2", "save a2")
	s.offer("a3@1")
}

func TestKeyInTwoPartitionsNeedsASoleConsumer(t *testing.T) {
	for _, sole := range []bool{false, true} {
		config := reordering(10)
		config.Reorder.SoleConsumer = sole
		s := newScript(t, config, false)
		s.offer("a0@1")
		s.assign("orders", 1)
		if s.offer("a5@0"); sole {
			s.runs("load a0", "handle a5", "save a5", "handle a0")
		} else if s.starts(); s.Err() == nil || !strings.Contains(s.Err().Error(), "two partitions") {
			t.Errorf("the error is %v", s.Err())
		}
	}
}

func TestMemoryPositionsNeverGoBackAndAreBounded(t *testing.T) {
	store := consumer.NewMemoryPositions(1)
	saved := errors.Join(store.Save(t.Context(), "t", "a", consumer.Progress{Next: 5}), store.Save(t.Context(), "t", "a", consumer.Progress{Next: 4}))
	if p, err := store.Load(t.Context(), "t", "a"); p.Next != 5 || err != nil || saved != nil {
		t.Errorf("got %v, %v and %v, want 5", p, err, saved)
	}
	if _, err := store.Load(t.Context(), "u", "a"); !errors.Is(err, consumer.ErrFull) {
		t.Errorf("a second key gives %v", err)
	}
}

// A broker that delivers a message again takes the acknowledgement of either copy for both.
func TestRepeatOfAHeldPositionIsAcknowledgedOnlyAfterIt(t *testing.T) {
	s := newScript(t, reordering(1), true)
	s.offer("a0@1")
	s.runs("load a0")
	s.offer("a1@1")
	s.starts()
	s.offer("a2@0")
	s.runs("handle a2", "save a2", "ack a2", "handle a0", "save a0", "ack a0", "ack a1")
	s.commits("3 []")
}

func TestRepeatsOfHeldPositionsAreBounded(t *testing.T) {
	config := reordering(10)
	config.Reorder.MaxHeld = 1
	s := newScript(t, config, true)
	s.offer("a0@1 a1@1 a2@1 a3@1")
	s.runs("load a0")
	s.starts()
	wantEqual(t, "Backlog", s.stats().Backlog, 2)
	s.offer("a4@0")
	s.runs("handle a4", "save a4", "ack a4", "handle a0", "save a0", "ack a0", "ack a1")
	s.commits("5 []")
}

func TestFullStoreOfPositionsStopsTheConsumer(t *testing.T) {
	config := reordering(10)
	config.Reorder.Positions = consumer.NewMemoryPositions(1)
	s := newScript(t, config, false)
	s.offer("a0@0")
	s.runs("load a0", "handle a0", "save a0")
	s.offer("b1@0")
	s.runs("load b1")
	if !errors.Is(s.Err(), consumer.ErrFull) {
		t.Errorf("the error is %v", s.Err())
	}
	s.commits("1 []")
}

func TestRedrivenLetterIsHandledThoughItsPositionIsPassed(t *testing.T) {
	s := newScript(t, consumer.Config{OnFailure: consumer.DeadLetter, Reorder: &consumer.Reorder{Positions: consumer.NewMemoryPositions(9)}}, false)
	s.offer("a0@0")
	s.runs("load a0")
	s.starts("handle a0")
	s.ends("handle a0", consumer.ErrPermanent)
	s.runs("dead-letter a0", "save a0")
	wantEqual(t, "the error", s.Offer(s.now, s.at, consumer.Message[string]{Offset: 1, Key: "a", Redriven: true}), nil)
	s.offer("a2@0 a3@1")
	s.runs("load a1", "handle a1", "handle a3", "save a3")
	s.commits("4 []")
}
