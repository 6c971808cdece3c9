package scenarios_test

import (
	"fmt"
	"log"
	"time"

	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/ringbuf"
	"github.com/reseq/reseq/scenarios"
)

// A workload of your own is a Source with its Messages. [scenarios.Open] makes one from a name or a file.
func ExampleReplay() {
	source := &scenarios.Source{Name: "mine", Messages: func(yield func(scenarios.Message) bool) {
		for i, pos := range []uint64{1, 0, 3} {
			if !yield(scenarios.Message{Pos: pos, Arrival: engine.Time(0).Add(time.Duration(i) * time.Second), Payload: uint64(i)}) {
				return
			}
		}
	}}
	source.Config.MaxWait = 5 * time.Second
	result, err := scenarios.Replay(source, func() engine.Buffer[[1]uint64] { return ringbuf.New[[1]uint64]() }, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Sent, "sent,", result.Skipped, "skipped, longest wait", result.Wait.Max)
	// Output: 3 sent, 1 skipped, longest wait 5s
}
