package engine

import (
	"cmp"
	"time"
)

// A sweep visits every entry, so it waits until at least one in this many may be gone.
const entriesForEachChange = 8

// leftovers are what few keys need, and only for a while, so they are not in the record.
// An entry whose time is over has no effect. A sweep removes it, and gives the maps' memory back.
type leftovers[K comparable] struct {
	graces   map[K]grace
	remnants map[K]evidence // of MaxJump, for the records with hasRemnant
	unswept  int            // changes that a sweep may gain from
	sweepAt  Time
}

func newLeftovers[K comparable]() leftovers[K] {
	return leftovers[K]{graces: map[K]grace{}, remnants: map[K]evidence{}, sweepAt: never}
}

// grace is a key's latest change of epoch.
type grace struct {
	hadEpoch       bool
	previousEpoch  uint64
	epochChangedAt Time
}

func (k *Keyed[K, T]) graceTime() time.Duration {
	return cmp.Or(k.config.EpochGrace, k.config.MaxWait)
}

// graceOf is zero if the key has none, or it is over.
func (k *Keyed[K, T]) graceOf(key K, now Time) grace {
	if g := k.graces[key]; g.hadEpoch && isWithin(k.graceTime(), g.epochChangedAt, now) {
		return g
	}
	return grace{}
}

func (k *Keyed[K, T]) keepGrace(key K, g grace) {
	if g.hadEpoch && isWithin(k.graceTime(), g.epochChangedAt, k.now) {
		k.graces[key] = g
		k.planSweep()
	}
}

// keepRemnant replaces the key's remnant, or removes it if the evidence no longer matters.
func (k *Keyed[K, T]) keepRemnant(r *record[K, T], kept evidence) {
	kept.forgetOldRestart(k.now, k.config.MaxWait)
	if kept.restarted || r.hasRemnant {
		k.planSweep()
	}
	if r.hasRemnant = kept.count > 0 || kept.restarted; r.hasRemnant {
		k.remnants[r.key] = kept
	} else {
		delete(k.remnants, r.key)
	}
}

func (k *Keyed[K, T]) dropLeftovers(r *record[K, T]) {
	delete(k.graces, r.key) // it was counted as unswept when it was kept
	k.keepRemnant(r, evidence{})
}

func (k *Keyed[K, T]) planSweep() {
	if k.unswept++; k.sweepAt != never {
		return
	}
	life := k.graceTime()
	if k.config.MaxJump > 0 {
		life = max(life, k.config.MaxWait)
	}
	k.sweepAt = k.now.Add(life)
	k.wake = min(k.wake, k.sweepAt)
}

func (k *Keyed[K, T]) sweepIfDue() {
	if k.now <= k.sweepAt {
		return
	}
	if k.sweepAt = never; k.unswept*entriesForEachChange >= len(k.graces)+len(k.remnants) {
		k.sweep()
	}
}

// sweep moves what still matters to new maps, because a map never shrinks.
func (k *Keyed[K, T]) sweep() {
	old := k.leftovers
	k.leftovers = newLeftovers[K]()
	for key, g := range old.graces {
		k.keepGrace(key, g)
	}
	for key, kept := range old.remnants {
		r, _ := k.keys.find(key)
		r.hasRemnant = false
		k.keepRemnant(r, kept)
	}
}
