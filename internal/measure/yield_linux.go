package measure

import "syscall"

// yieldThread lets another thread of this core run. The kernel often wakes a
// thread on its waker's core; a pacing loop that kept that core would starve
// the consumer for a whole time slice, and measure the kernel.
func yieldThread() {
	_, _, _ = syscall.RawSyscall(syscall.SYS_SCHED_YIELD, 0, 0, 0) // it cannot fail
}
