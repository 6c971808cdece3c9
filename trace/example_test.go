package trace_test

import (
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/reseq/reseq/trace"
)

func Example() {
	const file = "seq,arrival_ms\n1,100\n3,210\n2,350\n"
	reader, err := trace.Open(strings.NewReader(file), trace.Options{})
	if err != nil {
		log.Fatal(err)
	}
	recorded, err := trace.Collect(reader)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(recorded.Columns)
	for m := range recorded.Rows() {
		fmt.Println(m.Pos, "arrived at", time.Duration(m.Arrival))
	}
	// Output:
	// position from "seq", arrival from "arrival_ms" in ms
	// 1 arrived at 100ms
	// 3 arrived at 210ms
	// 2 arrived at 350ms
}
