package ring

// Parts says where the state of a ringbuf.Ring is: in itself, or in the engine that was given it.
type Parts[T any] struct {
	Ring  *Ring[T]
	Far   *Overflow[T]
	Floor *uint64
	Moved bool
}

// Handle lets a ringbuf.Ring be taken over, and export nothing for that.
type Handle[T any] struct{ parts *Parts[T] }

// NewHandle returns a handle to embed.
func NewHandle[T any](parts *Parts[T]) Handle[T] { return Handle[T]{parts} }

func (h Handle[T]) carried() *Parts[T] { return h.parts }

// Move puts the state of an empty buffer, which embeds a Handle, where the engine can reach it
// with no pointer to follow. The buffer then works on that place, so it still shows what is held.
func Move[T any](buffer interface{ carried() *Parts[T] }, to Parts[T]) {
	parts := buffer.carried()
	ring, far := *parts.Ring, *parts.Far
	*parts.Ring, *parts.Far = Ring[T]{}, Overflow[T]{}
	*to.Ring, *to.Far, *parts = ring, far, to
	parts.Moved = true
}
