//go:build !linux

package measure

func yieldThread() {}
