// Package consumer handles messages in parallel and keeps each key's order,
// whatever broker they come from.
//
// A [Consumer] is given the partitions that the process owns, and their
// messages. It runs one key's messages one at a time, retries failures, and
// says how far each partition may be committed. Delivery is at least once: what
// was handled but not yet committed is handled again after a crash.
//
// All its decisions are made by a [Scheduler], which has no clock, goroutine or
// I/O. Only a simulation needs it and its tasks. A [Sequencer] orders commands
// with no broker.
package consumer
