package scenarios

import (
	"math/rand/v2"
	"time"

	"github.com/reseq/reseq/engine"
)

// packer is the part of a sender that cuts each feed's ranges, and adds heartbeats.
// It has a generator of its own, so that heartbeats leave the messages as they were.
type packer struct {
	*network
	random *rand.Rand
	keys   map[uint32]*packedKey
	open   []*packedKey // in order of their first message
}

// packedKey is a key that has sent something since the last restart.
type packedKey struct {
	last     Message
	messages int64
	unsent   []uint64 // for each feed, the positions that it keeps for its next range
}

func newPacker(n *network) *packer {
	return &packer{network: n, random: rand.New(rand.NewPCG(n.seed, 1)), keys: map[uint32]*packedKey{}}
}

func (p *packer) send(m Message, departure engine.Time) {
	key := p.keys[m.Key]
	if key == nil {
		key = &packedKey{unsent: make([]uint64, p.feeds)}
		p.keys[m.Key], p.open = key, append(p.open, key)
	}
	key.last = m
	key.messages++
	for feed, unsent := range key.unsent {
		if p.recuts && feed > 0 {
			key.unsent[feed] = p.random.Uint64N(m.Count)
		}
		p.carry(p.part(key, m.Count+unsent, key.unsent[feed]), feed, departure)
		if p.heartbeatEvery > 0 && key.messages%p.heartbeatEvery == 0 && p.random.Float64() >= float64(p.phase.loss.Share) {
			p.beat(key, feed, departure)
		}
	}
}

// closeKeys ends the numbering of every key. A sender repeats its last heartbeat, so that one is never lost.
func (p *packer) closeKeys(departure engine.Time) {
	for _, key := range p.open {
		for feed, unsent := range key.unsent {
			if unsent > 0 {
				p.carry(p.part(key, unsent, 0), feed, departure)
				key.unsent[feed] = 0
			}
			if p.heartbeatEvery > 0 {
				p.beat(key, feed, departure)
			}
		}
		delete(p.keys, key.last.Key)
	}
	p.open = p.open[:0]
}

// part returns a range of a key's latest positions, leaving out a given number at its end.
func (p *packer) part(key *packedKey, latest, less uint64) *Message {
	m := key.last
	m.Pos, m.Count = p.wrapped(m.Pos+m.Count-latest), latest-less
	return &m
}

func (p *packer) beat(key *packedKey, feed int, departure engine.Time) {
	m := p.part(key, key.unsent[feed], key.unsent[feed])
	m.IsHeartbeat = true
	arrival := departure.Add(time.Duration(feed)*p.feedLag + p.phase.delay(p.random))
	p.launch(m, arrival, payload(p.serial, maxSize)) // at one instant, it comes after what was sent before it
}
