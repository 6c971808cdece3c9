package buffertest_test

import (
	"fmt"

	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/engine/buffertest"
	"github.com/reseq/reseq/engine/slicebuf"
)

func ExampleCheck() {
	newMine := func() engine.Buffer[*buffertest.Value] { return slicebuf.New[*buffertest.Value]() }
	fmt.Println(buffertest.Check(newMine))
	// Output: <nil>
}
