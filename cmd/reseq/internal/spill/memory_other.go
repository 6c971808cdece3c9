//go:build !unix

package spill

// mapTemporary maps nothing here, so the heap is used.
func mapTemporary(int) ([]byte, error) { return nil, nil }

func giveBack([]byte) {}
func unmap([]byte)    {}
