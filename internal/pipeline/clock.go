package pipeline

import (
	"container/heap"
	"time"

	"github.com/reseq/reseq/engine"
)

// A run ends here, long after the workload. What has had no effect by then is lost.
const horizon = 10 * time.Second

// clock is the simulator: it makes calls in order of virtual time, and ties in the order they were set.
type clock struct {
	now    engine.Time
	agenda agenda
	serial int
}

func (c *clock) after(d time.Duration, call func()) {
	c.serial++
	heap.Push(&c.agenda, &alarm{c.now.Add(d), c.serial, call})
}

func (c *clock) every(d time.Duration, call func()) {
	c.after(d, func() {
		call()
		c.every(d, call)
	})
}

func (c *clock) run() {
	for len(c.agenda) > 0 && c.agenda[0].at <= engine.Time(horizon) {
		next := heap.Pop(&c.agenda).(*alarm)
		c.now = next.at
		next.call()
	}
}

type alarm struct {
	at     engine.Time
	serial int
	call   func()
}

type agenda []*alarm

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(x any)   { *a = append(*a, x.(*alarm)) }

func (a agenda) Less(i, j int) bool {
	return a[i].at < a[j].at || a[i].at == a[j].at && a[i].serial < a[j].serial
}

func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}
