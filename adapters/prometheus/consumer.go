package prometheus

import "github.com/reseq/reseq/engine/consumer"

// NewConsumerCollector takes the value of the label "name", and the Stats method of a
// [consumer.Consumer] or of any broker's adapter.
func NewConsumerCollector(name string, stats func() consumer.Stats) *Collector {
	return newCollector("consumer", name, reading(stats, writeConsumer))
}

func writeConsumer(s *scrape, stats consumer.Stats) {
	s.gauge("backlog", "Messages that are unfinished.", float64(stats.Backlog))
	s.gauge("oldest_age_seconds", "Time since the oldest unfinished message was received.", stats.OldestAge.Seconds())
	s.gauge("uncommitted", "The backlog, and what is finished behind it.", float64(stats.Uncommitted))
	s.gauge("running", "Calls at work, less those that hang.", float64(stats.Running))
	s.gauge("hung", "Calls that timed out or outlasted a revoke, and have not returned.", float64(len(stats.Hung)))
	s.gauge("held", "Messages that wait for an earlier position.", float64(stats.Held))
	s.gauge("parked", "Messages that a handler found early.", float64(stats.Parked))
	s.gauge("slow_keys", "Keys in the slow lane.", float64(stats.SlowKeys))
	s.counter("received_total", "Messages taken in.", stats.Received)
	s.counter("handled_total", "Messages whose handler succeeded.", stats.Handled)
	s.counter("dead_lettered_total", "Messages and gaps that were dead-lettered.", stats.DeadLettered)
	s.counter("duplicates_total", "Messages whose offset or position was finished before.", stats.Duplicates)
	s.counter("late_total", "Messages that came after their position was given up.", stats.Late)
	s.counter("gaps_total", "Gaps that were given up.", stats.Gaps)
	s.counter("failures_total", "Calls that failed.", stats.Failures)
}
