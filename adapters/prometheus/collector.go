// Package prometheus exports the stats of engines and consumers as metrics.
//
// No metric has a label by key, so the number of series is fixed. alerts.yml has
// alert rules for them.
package prometheus

import (
	"time"

	prom "github.com/prometheus/client_golang/prometheus"
)

// Collector is the metrics of one engine or consumer, for you to register.
// Any goroutine may call any method.
type Collector struct {
	subsystem string
	labels    prom.Labels
	read      func(*scrape)
	waits     prom.Histogram
}

func newCollector(subsystem, name string, read func(*scrape)) *Collector {
	labels := prom.Labels{"name": name}
	return &Collector{subsystem, labels, read, prom.NewHistogram(prom.HistogramOpts{
		Namespace: "reseq", Subsystem: subsystem, Name: "wait_seconds", ConstLabels: labels,
		Help:    "How long messages waited for their turn.",
		Buckets: []float64{0, .0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300},
	})}
}

// ObserveWait adds one message to the wait histogram. Call it from your handler: with
// Sent.Waited for an engine, or with the time since the broker's timestamp for a consumer.
func (c *Collector) ObserveWait(wait time.Duration) { c.waits.Observe(max(wait, 0).Seconds()) }

// Describe is for the registry, and reads no stats.
func (c *Collector) Describe(descriptions chan<- *prom.Desc) {
	c.waits.Describe(descriptions)
	c.read(&scrape{Collector: c, describing: true, emit: func(m prom.Metric) { descriptions <- m.Desc() }})
}

// Collect is for the registry, and reads the stats once.
func (c *Collector) Collect(metrics chan<- prom.Metric) {
	c.waits.Collect(metrics)
	c.read(&scrape{Collector: c, emit: func(m prom.Metric) { metrics <- m }})
}

// scrape is one pass over a collector's metrics.
type scrape struct {
	*Collector
	describing bool
	emit       func(prom.Metric)
}

// reading returns a pass that writes one snapshot of the stats.
func reading[S any](stats func() S, write func(*scrape, S)) func(*scrape) {
	return func(s *scrape) {
		var snapshot S
		if !s.describing {
			snapshot = stats()
		}
		write(s, snapshot)
	}
}

func (s *scrape) gauge(name, help string, value float64) {
	s.write(s.describe(name, help), prom.GaugeValue, value)
}

func (s *scrape) counter(name, help string, value uint64) {
	s.write(s.describe(name, help), prom.CounterValue, float64(value))
}

func (s *scrape) describe(name, help string, labels ...string) *prom.Desc {
	return prom.NewDesc(prom.BuildFQName("reseq", s.subsystem, name), help, labels, s.labels)
}

// write leaves a bad name for the registry to report, where a panic would end the program.
func (s *scrape) write(description *prom.Desc, kind prom.ValueType, value float64, labels ...string) {
	metric, err := prom.NewConstMetric(description, kind, value, labels...)
	if err != nil {
		metric = prom.NewInvalidMetric(description, err)
	}
	s.emit(metric)
}
