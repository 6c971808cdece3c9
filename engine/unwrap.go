package engine

import "fmt"

// Unwrapper extends a counter that wraps around into positions that do not.
// Each counter is taken as the position nearest to the highest so far, so
// messages must be less than half the counter's range out of order.
// A counter far ahead counts as the highest only as far as the next one bears
// it out, so a lone wild counter does not mislead it.
// One goroutine may use it at a time.
type Unwrapper struct {
	shift   uint // 64 less the counter's bits
	highest uint64
	last    uint64
	started bool
}

// A counter at most this far ahead needs no other to bear it out.
const trustedStep = 16

// NewUnwrapper returns one for a counter of 8 to 32 bits.
func NewUnwrapper(bits int) (*Unwrapper, error) {
	if bits < 8 || bits > 32 {
		return nil, fmt.Errorf("engine: a counter of %d bits cannot be unwrapped; use 8 to 32", bits)
	}
	return &Unwrapper{shift: uint(64 - bits)}, nil
}

// Position returns a position whose low bits are the counter. The first is in
// the counter's second round, to leave room for earlier messages that come
// later. So use [Config].Join, or pass a known first counter through here for
// Config.First.
func (u *Unwrapper) Position(counter uint32) uint64 {
	if !u.started {
		u.Resume(1<<(64-u.shift) | uint64(counter)<<u.shift>>u.shift)
	}
	ahead := int64((uint64(counter)-u.highest)<<u.shift) >> u.shift
	pos := u.highest + uint64(ahead)
	if ahead < 0 && pos > u.highest {
		return strayPos
	}
	if ahead <= trustedStep {
		u.highest = max(u.highest, pos)
	} else if pos != u.last {
		u.highest = max(u.highest, min(pos, u.last))
	}
	u.last = pos
	return pos
}

// Resume carries on near a position from before: the last that Position
// returned, or [Engine.Next] after a restore, unless the engine is joining.
// A counter that then falls before position 0 becomes 2^64-1, a [Stray].
func (u *Unwrapper) Resume(pos uint64) { u.highest, u.last, u.started = pos, pos, true }
