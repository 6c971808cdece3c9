package numbering

import "unsafe"

// Memory returns so many zero bytes, aligned for any number. They must stay valid while the Findings are used.
type Memory func(bytes int) []byte

// allocate is make for the slices that have an element for each row. T must hold no pointers.
func allocate[T any](memory Memory, n int) []T {
	if memory == nil || n == 0 {
		return make([]T, n)
	}
	bytes := memory(n * int(unsafe.Sizeof(*new(T))))
	return unsafe.Slice((*T)(unsafe.Pointer(&bytes[0])), n)
}
