package inspect

import (
	"cmp"
	"math"

	"github.com/reseq/reseq/engine"
)

// arrival is a message or a heartbeat, less what no metric needs.
type arrival struct {
	pos, last uint64 // a heartbeat's last is the one before its pos
	at        engine.Time
	epoch     uint32
	index     uint32 // how many messages of the source came before it
}

func (a arrival) isHeartbeat() bool { return a.last == a.pos-1 }

func (a arrival) count() uint64 { return a.last - a.pos + 1 }

func byPosition(a, b arrival) int { return cmp.Compare(a.pos, b.pos) }

// stream is one numbering of one key. Either list may be empty.
type stream struct{ messages, heartbeats []arrival }

// bounds returns the positions that the sender is known to have used. It leaves out 2^64-1.
func (s stream) bounds() (lowest, end uint64) {
	lowest = math.MaxUint64
	for _, a := range s.messages {
		lowest, end = min(lowest, a.pos), max(end, a.last, a.last+1)
	}
	for _, a := range s.heartbeats {
		lowest, end = min(lowest, a.pos), max(end, a.pos)
	}
	return lowest, end
}
