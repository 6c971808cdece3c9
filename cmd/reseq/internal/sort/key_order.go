package sort

import (
	"hash/maphash"
	"math"

	"github.com/reseq/reseq/internal/heap"
)

const (
	// As in the engine: so many messages confirm a jump, a numbering starts at one of so many
	// positions, and a step is far beyond so many.
	confirmingRows = 3
	startPositions = 16
	farPositions   = 1024
)

var rowSeed = maphash.MakeSeed()

// lastWritten is the place of a key's latest line that was in order.
type lastWritten struct{ epoch, pos uint64 }

// keyOrder is what a stream must know of a key, beside the engine, to keep repeats and to tell if its output is in order.
type keyOrder struct {
	name        string // for the events
	pushedEpoch uint64 // for the rows that have none

	written lastWritten
	sentEnd uint64 // the position after the latest that the engine has sent

	repeats     heap.Heap[message] // of positions that the engine still holds
	repeatCount uint64

	sinceJump    int // rows sent since the start or a far step
	hasRestarted bool
	formerEpoch  uint64

	// Of the rows that have been pushed, with --unique.
	lowest, highest uint64
	lowestRow       uint64 // a hash
	isBackAtStart   bool
}

func (k *keyOrder) holdRepeat(m message) {
	k.repeatCount++
	k.repeats.Push(heap.Item[message]{Rank: int64(m.pos) + math.MinInt64, Tie: k.repeatCount, Value: m})
}

func (k *keyOrder) restart() {
	k.written.pos, k.sentEnd = 0, 0
	k.hasRestarted = true
	k.highest = 0 // so that the next row ends the doubt
}

// goesBackWrongly takes each message that is sent. The engine also calls it a restart if it returns
// from an outlier that it has sent, or to the epoch before; but then the output is out of order.
func (k *keyOrder) goesBackWrongly(m message) (isWrong bool) {
	switch {
	case m.epoch != k.written.epoch:
		isWrong = m.epoch == k.formerEpoch && k.sinceJump > 0
		k.formerEpoch, k.sinceJump = k.written.epoch, 0
	case k.hasRestarted:
		isWrong = k.sinceJump < confirmingRows
		k.sinceJump = 0
	case m.pos > k.sentEnd && m.pos-k.sentEnd > farPositions:
		k.sinceJump = 0
	}
	k.sinceJump++
	k.hasRestarted = false
	return isWrong
}

// mayHaveRestarted takes each message that is pushed, and keeps --unique from deleting a new numbering that the engine
// has not yet confirmed, or that comes too soon for it. That is so from when the key is back at its lowest position with
// another row, or near it from far away, until it passes its highest.
func (k *keyOrder) mayHaveRestarted(m message, row string) bool {
	if m.epoch != k.pushedEpoch {
		k.lowest, k.highest = math.MaxUint64, 0
	}
	if m.pos > k.highest {
		k.highest, k.isBackAtStart = m.pos, false
	}
	switch back := k.highest - m.pos; {
	case m.pos < k.lowest:
		k.lowest, k.lowestRow = m.pos, maphash.String(rowSeed, row)
	case m.pos == k.lowest && back > 1 && maphash.String(rowSeed, row) != k.lowestRow,
		m.pos-k.lowest < startPositions && back > farPositions:
		k.isBackAtStart = true
	}
	return k.isBackAtStart
}
