package engine_test

import (
	"bytes"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/reseq/reseq/engine"
)

// The file is of an Engine that has sent positions 0 to 4 and holds 8 to 11, which came at 10 ms. At 20 ms, a
// heartbeat announced 20. It was written at 60 ms, and its values are their counts. Users have such files, so
// never write it again.
func TestVersionTwoFileOfAnEngineOpens(t *testing.T) {
	file, err := os.ReadFile("testdata/engine-v2.snapshot")
	if err != nil || versionOf(file) != 2 {
		t.Fatalf("got %x, %v", file, err)
	}
	onEveryBuffer(t, func(t *testing.T, buffer string) {
		var got []string
		e := mustNew(engine.Config{MaxWait: 100 * time.Millisecond}, engine.Handler[int]{
			Count: func(count int) uint64 { return uint64(count) },
			Send: func(s engine.Sent[int]) {
				got = append(got, fmt.Sprintf("send %d+%d after %v", s.Pos, s.Value, s.Waited))
			},
			Skip: func(s engine.Skipped) { got = append(got, fmt.Sprintf("skip %d+%d", s.First, s.Count)) },
		}, buffer)
		if err := e.Restore(bytes.NewReader(file), 0, decimalCodec); err != nil {
			t.Fatal(err)
		}
		if gaps, want := fmt.Sprint(e.AppendGaps(nil, 0)), "[{5 3 50ms} {12 8 40ms}]"; gaps != want {
			t.Errorf("got the gaps %s, want %s", gaps, want)
		}
		for at, ok := e.Deadline(); ok; at, ok = e.Deadline() {
			e.Advance(at)
		}
		if want := "[skip 5+3 send 8+4 after 100ms skip 12+8]"; fmt.Sprint(got) != want {
			t.Errorf("got  %v\nwant %s", got, want)
		}
	})
}
