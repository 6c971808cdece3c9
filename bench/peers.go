package bench

import (
	"container/heap"
	"slices"
)

// Yardstick names the map and counter that buffers are measured against.
const Yardstick = "map"

// peer is a plain reorderer with no limits, deadlines or counters. Each has
// its own loop over the input, so that none pays for a call a message.
type peer interface {
	reset(first uint64)
	push(input []message)
	skipTo(next uint64)
}

// peerRunner tells a peer, at no cost, where the engine gave up on a gap. Alone, the peer would stall at the first loss. With
// this help it sends the same messages as the engine, and faster than if it had to find the gaps itself.
type peerRunner struct {
	workload *workload
	input    []message
	peer     peer
	gaps     []givenUp
	sent     checksum
}

// peerContender has a nil runner where newPeer returns nil: for a workload that the peer cannot reorder.
func peerContender[V Value](name string, newPeer func(w *workload, send func(uint64, V)) peer) contender {
	return contender{name, func(w *workload) runner {
		if !w.isPlain() {
			return nil
		}
		r := &peerRunner{workload: w, input: peerInput(w)}
		sent := &r.sent
		r.peer = newPeer(w, func(pos uint64, value V) { sent.add(pos, value[0]) })
		if r.peer == nil {
			return nil
		}
		return r
	}}
}

// peerInput blanks out what a strict engine dropped, because a peer
// has no limits: it would hold those messages, and send them later.
func peerInput(w *workload) []message {
	if len(w.dropped) == 0 {
		return w.input
	}
	input := slices.Clone(w.input)
	for i, m := range input {
		if w.dropped[m.Value[0]] {
			input[i].Pos = strayPos
		}
	}
	return input
}

func (r *peerRunner) start() error {
	r.peer.reset(r.workload.source.Config.First)
	r.gaps, r.sent = r.workload.gaps, checksum{}
	return nil
}

func (r *peerRunner) feed(from, to int) {
	for ; len(r.gaps) > 0 && r.gaps[0].pushed <= to; r.gaps = r.gaps[1:] {
		gap := r.gaps[0]
		r.peer.push(r.input[from:gap.pushed])
		r.peer.skipTo(gap.next)
		from = gap.pushed
	}
	r.peer.push(r.input[from:to])
}

func (r *peerRunner) finish() bool { return r.sent == r.workload.sends }

const strayPos = 1<<64 - 1

// mapPeer is what most programs write.
type mapPeer[V Value] struct {
	next uint64
	held map[uint64]V
	send func(uint64, V)
	// Without duplicates there is no need to look before storing.
	keepFirst bool
}

func mapContender[V Value]() contender {
	plain := peerContender(Yardstick, func(w *workload, send func(uint64, V)) peer {
		return &mapPeer[V]{held: map[uint64]V{}, send: send, keepFirst: w.result.DroppedDuplicate > 0}
	})
	return contender{Yardstick, func(w *workload) runner {
		if w.isPlain() {
			return plain.newRunner(w)
		}
		return newRankedRunner[V](w)
	}}
}

func (p *mapPeer[V]) reset(first uint64) { p.next = first }

func (p *mapPeer[V]) push(input []message) {
	var value V
	for _, m := range input {
		value[0] = m.Value[0]
		switch {
		case m.Pos < p.next || m.Pos == strayPos:
		case m.Pos == p.next:
			p.send(m.Pos, value)
			p.next++
			if len(p.held) > 0 {
				p.skipTo(p.next)
			}
		case p.keepFirst && p.holds(m.Pos):
		default:
			p.held[m.Pos] = value
		}
	}
}

func (p *mapPeer[V]) holds(pos uint64) bool {
	_, held := p.held[pos]
	return held
}

func (p *mapPeer[V]) skipTo(next uint64) {
	for value, held := p.held[next]; held; value, held = p.held[next] {
		delete(p.held, next)
		p.send(next, value)
		next++
	}
	p.next = next
}

// heapPeer uses container/heap without putting a value in an interface, so it does not allocate.
type heapPeer[V Value] struct {
	next   uint64
	pushed uint64
	held   heapItems[V]
	send   func(uint64, V)
}

type heapItem[V Value] struct {
	pos    uint64
	serial uint64 // so that the first copy wins
	value  V
}

type heapItems[V Value] []heapItem[V]

func (h *heapItems[V]) Len() int      { return len(*h) }
func (h *heapItems[V]) Swap(i, j int) { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *heapItems[V]) Push(item any) { *h = append(*h, item.(heapItem[V])) }

func (h *heapItems[V]) Less(i, j int) bool {
	a, b := &(*h)[i], &(*h)[j]
	return a.pos < b.pos || a.pos == b.pos && a.serial < b.serial
}

// Pop returns nothing, because the caller has read the top already.
func (h *heapItems[V]) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}

func heapContender[V Value]() contender {
	return peerContender("heap", func(_ *workload, send func(uint64, V)) peer { return &heapPeer[V]{send: send} })
}

func (p *heapPeer[V]) reset(first uint64) { p.next = first }

func (p *heapPeer[V]) push(input []message) {
	var value V
	for _, m := range input {
		value[0] = m.Value[0]
		switch {
		case m.Pos < p.next || m.Pos == strayPos:
		case m.Pos == p.next:
			p.send(m.Pos, value)
			p.next++
			if len(p.held) > 0 {
				p.skipTo(p.next)
			}
		default:
			p.pushed++
			p.held = append(p.held, heapItem[V]{m.Pos, p.pushed, value})
			heap.Fix(&p.held, len(p.held)-1)
		}
	}
}

func (p *heapPeer[V]) skipTo(next uint64) {
	for len(p.held) > 0 && p.held[0].pos <= next {
		if top := &p.held[0]; top.pos == next {
			p.send(next, top.value)
			next++
		}
		heap.Pop(&p.held)
	}
	p.next = next
}
