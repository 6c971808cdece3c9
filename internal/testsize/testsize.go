// Package testsize makes exhaustive tests smaller under go test -short.
package testsize

import "testing"

// Sample returns a count of seeds or rows, or under -short a tenth of it.
// It is not for tests of concurrent code, because the race detector runs with -short.
func Sample[N int | uint64](full N) N {
	if testing.Short() {
		return full / 10
	}
	return full
}
