package engine

import "time"

// keyedTotals are counted as events pass, because holders come and go.
type keyedTotals struct {
	sent, buffered uint64
	held, peakHeld int
	counters
	keysExpired, keysEvicted, crowded uint64
}

// countSent is for a message that was counted as held.
func (t *keyedTotals) countSent(reason Reason, waited time.Duration) {
	t.held--
	if t.sent++; reason == Buffered {
		if t.buffered++; !t.waits.tryAdd(waited) {
			t.waits.add(0, Time(waited))
		}
	}
}

// Stats returns the totals so far. In a handler they include the current event.
func (k *Keyed[K, T]) Stats() KeyedStats {
	t := &k.totals
	return KeyedStats{t.stats(t.sent, t.buffered, t.held, t.peakHeld, k.config.MaxWait), k.keys.len, t.keysExpired, t.keysEvicted, t.crowded}
}

// newRelay returns the handler that counts a holder's events and adds the key.
func (k *Keyed[K, T]) newRelay() Handler[T] {
	t := &k.totals
	return Handler[T]{
		Send: func(s Sent[T]) {
			t.countSent(s.Reason, s.Waited)
			k.handler.Send(k.current, s)
		},
		Drop: func(d Dropped[T]) {
			t.held--
			k.reject(k.current, d.Pos, d.Value, d.Reason)
		},
		Skip: func(s Skipped) {
			if t.skipped[s.Reason] += s.Count; k.handler.Skip != nil {
				k.handler.Skip(k.current, s)
			}
		},
		Restart: func(r Restarted) {
			if t.restarts++; k.handler.Restart != nil {
				k.handler.Restart(k.current, r)
			}
		},
		Size: k.handler.Size,
	}
}

func (k *Keyed[K, T]) reject(key K, pos uint64, value T, reason Reason) {
	if k.totals.dropped[reason]++; k.handler.Drop != nil {
		k.handler.Drop(key, Dropped[T]{Pos: pos, Value: value, Reason: reason})
	}
}

func (k *Keyed[K, T]) reportCrowded(key K) {
	if k.totals.crowded++; k.handler.Crowded != nil {
		k.handler.Crowded(key)
	}
}
