package bench_test

import (
	"fmt"
	"log"

	"github.com/reseq/reseq/bench"
	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/engine/slicebuf"
	"github.com/reseq/reseq/scenarios"
)

// A trial checks and times a buffer of your own outside go test.
func ExampleNewTrial() {
	mine := bench.Buffer[bench.Word]{Name: "mine", New: func() engine.Buffer[bench.Word] { return slicebuf.New[bench.Word]() }}
	source, err := scenarios.Open("depth-64", scenarios.Options{Messages: new(int64(10_000))})
	if err != nil {
		log.Fatal(err)
	}
	trial, err := bench.NewTrial(source, append(bench.Buffers[bench.Word](), mine), 0)
	if err != nil {
		log.Fatal(err)
	}
	measured, err := trial.Measure(6, func() {})
	if err != nil {
		log.Fatal(err)
	}
	for _, m := range measured {
		fmt.Println(m.Name, len(m.NsPerMessage), "rounds")
	}
	// Output:
	// map 6 rounds
	// ring 6 rounds
	// btree 6 rounds
	// slice 6 rounds
	// mine 6 rounds
}
