//go:build !linux

package bench

func yieldThread() {}
