package ring

// Parts says where the state of a ringbuf.Ring is: in itself, or in the engine that was given it.
type Parts[T any] struct {
	Ring     *Ring[T]
	Overflow *Overflow[T]
	Floor    *uint64
	Moved    bool
}

// Handle lets the engine take over the state of a ringbuf.Ring, without that package exporting a method for it.
type Handle[T any] struct{ parts *Parts[T] }

// NewHandle returns a handle to embed.
func NewHandle[T any](parts *Parts[T]) Handle[T] { return Handle[T]{parts} }

func (h Handle[T]) carried() *Parts[T] { return h.parts }

// Move puts the state of an empty buffer, which embeds a Handle, where the engine can reach it
// with no pointer to follow. The buffer then works on that place, so it still shows what is held.
func Move[T any](buffer interface{ carried() *Parts[T] }, to Parts[T]) {
	parts := buffer.carried()
	ring, overflow := *parts.Ring, *parts.Overflow
	*parts.Ring, *parts.Overflow = Ring[T]{}, Overflow[T]{}
	*to.Ring, *to.Overflow, *parts = ring, overflow, to
	parts.Moved = true
}
