package ringbuf_test

import (
	"fmt"

	"github.com/reseq/reseq/ringbuf"
)

// A ring only stores. Package engine adds the rules, and makes a ring for you.
func Example() {
	ring := ringbuf.New[string]()
	for pos, value := range map[uint64]string{1: "paid", 0: "created", 3: "done"} {
		ring.Insert(0, pos, ringbuf.Entry[string]{Value: value})
	}
	run, _ := ring.TakeRun(0)
	fmt.Println(len(run), run[0].Value, run[1].Value)
	clear(run)
	fmt.Println(ring.Lowest())
	// Output:
	// 2 created paid
	// 3 true
}
