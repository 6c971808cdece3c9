package pipeline

import (
	"math/rand/v2"
	"time"
)

// dice answers each question from the seed alone, whatever was asked before.
// So both sides of a pipeline meet the same faults, though they run differently.
type dice uint64

// about narrows the dice to one subject, such as a fault, an event and an attempt.
func (d dice) about(subject string, numbers ...int) dice {
	for _, letter := range subject {
		d = d.mix(uint64(letter))
	}
	for _, n := range numbers {
		d = d.mix(uint64(n))
	}
	return d
}

func (d dice) mix(n uint64) dice { return dice(rand.NewPCG(uint64(d), n).Uint64()) }

func (d dice) below(n int) int { return int(d % dice(n)) }

func (d dice) percent(chance int) bool { return d.below(100) < chance }

func (d dice) upTo(limit time.Duration) time.Duration { return time.Duration(d % dice(limit)) }
