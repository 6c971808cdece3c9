package engine_test

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/reseq/reseq/engine"
)

func TestOneKeyLearnsAsAnEngineDoes(t *testing.T) {
	config := engine.Config{AdaptLate: 0.02, MaxWait: time.Second}
	var log recorder
	var got []event
	e, k := mustNew(config, log.handler(), "ring"), mustNewKeyed(t, engine.KeyedConfig{Config: config}, reportingTo(func(e eventOfKey) { got = append(got, e.event) }))
	for _, m := range noisyArrivals(20_000) {
		e.Push(m.Value, m.Pos, 0)
		k.Push(m.Value, 1, m.Pos, 0)
	}
	if s := k.Stats().Stats; !slices.Equal(got, log.events) || s != e.Stats() || s.DroppedLate == 0 || s.Timeout == time.Second {
		t.Errorf("got  %+v\nwant %+v", s, e.Stats())
	}
}

// No key has enough messages to learn from on its own, and most are idle when a late one comes.
func TestKeysLearnOneTimeoutTogether(t *testing.T) {
	const keys, perKey, share = 5000, 40, 0.005
	random := rand.New(rand.NewPCG(1, 9))
	var arrivals []engine.KeyedMessage[int, engine.Time]
	for key := range keys {
		for pos := range perKey {
			if at := ms(int64(key + 10*pos)).Add(time.Duration(random.Int64N(int64(50 * time.Millisecond)))); random.IntN(100) > 0 {
				arrivals = append(arrivals, engine.KeyedMessage[int, engine.Time]{Key: key, Pos: uint64(pos), Value: at})
			}
		}
	}
	slices.SortFunc(arrivals, func(a, b engine.KeyedMessage[int, engine.Time]) int { return cmp.Compare(a.Value, b.Value) })
	config := engine.KeyedConfig{Config: engine.Config{AdaptLate: share, MaxWait: 30 * time.Second}}
	k := mustNewKeyed(t, config, engine.KeyedHandler[int, int]{Send: func(int, engine.Sent[int]) {}})
	timeouts := []time.Duration{}
	for _, m := range arrivals {
		k.Push(m.Value, m.Key, m.Pos, 0)
		timeouts = append(timeouts, k.Stats().Timeout)
	}
	slices.Sort(timeouts)
	late, usual := float64(k.Stats().DroppedLate)/float64(len(arrivals)), timeouts[len(timeouts)/2]
	if t.Logf("%.2f%% late, with a timeout of %v", 100*late, usual); late < share/2 || late > 1.5*share || usual < 30*time.Millisecond || usual > 40*time.Millisecond {
		t.Error("want about the share, with a little less than the 40 ms that would drop none")
	}
}
