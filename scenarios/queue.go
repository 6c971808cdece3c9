package scenarios

// arrivalQueue is a binary heap of messages, the earliest arrival first.
// It is written out because internal/heap, whose items also carry their rank, makes a replay 7% slower.
type arrivalQueue []Message

func arrivesBefore(a, b *Message) bool {
	return a.Arrival < b.Arrival || a.Arrival == b.Arrival && a.Payload < b.Payload
}

func (q *arrivalQueue) push(m Message) {
	*q = append(*q, m)
	heap := *q
	i := len(heap) - 1
	for ; i > 0 && arrivesBefore(&m, &heap[(i-1)/2]); i = (i - 1) / 2 {
		heap[i] = heap[(i-1)/2]
	}
	heap[i] = m
}

func (q *arrivalQueue) pop() Message {
	heap := *q
	n := len(heap) - 1
	first, last := heap[0], heap[n]
	i := 0
	for child := 1; child < n; child = 2*i + 1 {
		if child+1 < n && arrivesBefore(&heap[child+1], &heap[child]) {
			child++
		}
		if !arrivesBefore(&heap[child], &last) {
			break
		}
		heap[i] = heap[child]
		i = child
	}
	heap[i] = last
	*q = heap[:n]
	return first
}
