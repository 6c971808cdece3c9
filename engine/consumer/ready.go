package consumer

// readyLanes are those with fresh work, by the serial of their next message. Messages mostly start in the
// order of their delivery, so a queue of all deliveries finds the oldest. Only a lane whose message
// has left that queue, because the lane was busy at its turn, needs the heap.
type readyLanes[T any] struct {
	deliveries []*lane[T] // a ring, by serial
	front, end int64      // the serials in it
	passedOver laneHeap[T]
}

const (
	windingUp   = -1 // the rank that goes before all serials
	firstSerial = 1
)

// deliver returns the serial of a lane's new message.
func (r *readyLanes[T]) deliver(l *lane[T]) int64 {
	if r.end-r.front == int64(len(r.deliveries)) {
		r.grow()
	}
	*r.at(r.end) = l
	r.end++
	return r.end - 1
}

func (r *readyLanes[T]) at(serial int64) **lane[T] {
	return &r.deliveries[int(serial)&(len(r.deliveries)-1)]
}

func (r *readyLanes[T]) grow() {
	old := *r
	r.deliveries = make([]*lane[T], max(2*len(r.deliveries), 64))
	for serial := r.front; serial < r.end; serial++ {
		*r.at(serial) = *old.at(serial)
	}
}

func (r *readyLanes[T]) add(l *lane[T], serial int64) {
	if serial < r.front {
		l.enter(&r.passedOver, serial)
		return
	}
	l.leaveLine()
	l.readyAt = serial
}

// first returns nil if no lane is ready.
func (r *readyLanes[T]) first() *lane[T] {
	for ; r.front < r.end && (*r.at(r.front)).readyAt != r.front; r.front++ {
		*r.at(r.front) = nil
	}
	switch {
	case len(r.passedOver) > 0:
		return r.passedOver[0].lane
	case r.front < r.end:
		return *r.at(r.front)
	}
	return nil
}
