package engine

import "fmt"

// Unwrapper extends a counter that wraps around into positions that do not.
// Each counter is taken as the position nearest to the highest so far, so
// messages must be less than half the counter's range out of order.
// One goroutine may use it at a time.
type Unwrapper struct {
	shift   uint // 64 less the counter's bits
	highest uint64
}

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
	if u.highest == 0 {
		u.highest = 1<<(64-u.shift) | uint64(counter)<<u.shift>>u.shift
	}
	pos := u.highest + uint64(int64((uint64(counter)-u.highest)<<u.shift)>>u.shift)
	u.highest = max(u.highest, pos)
	return pos
}

// Resume carries on near a position from before, such as [Engine.Next] after a restore.
func (u *Unwrapper) Resume(pos uint64) { u.highest = pos }
