package ringbuf

// Entry is what a buffer keeps for one position.
type Entry[T any] struct {
	Value   T
	Arrived Time
}

// Message is a value with its place in the stream.
type Message[T any] struct {
	Pos   uint64
	Value T
}
