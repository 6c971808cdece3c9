package scenarios

import (
	"math/rand/v2"
	"runtime"
	"strconv"
	"strings"
	"testing"
)

func openScenario(text string, options Options) (*Source, error) {
	open, err := readScenario(strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	return open(options)
}

func TestUnusedKeysTakeNoMemory(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	source, err := openScenario("keys = 10000000\nmessages = 1000", Options{})
	if err != nil {
		t.Fatal(err)
	}
	for m := range source.Messages {
		if first := strconv.FormatInt(rand.New(rand.NewPCG(1, 0)).Int64N(10_000_000), 10); m.Origin == 0 && source.KeyName(m.Key) != first {
			t.Errorf("the first key is %s, but %s was drawn", source.KeyName(m.Key), first)
		}
	}
	for m := range source.Reseed(1) {
		if int(m.Key) >= len(source.Keys) {
			t.Fatalf("under another seed, key %d has no name", m.Key)
		}
	}
	runtime.ReadMemStats(&after)
	if bytes := after.TotalAlloc - before.TotalAlloc; bytes > 4<<20 {
		t.Errorf("it took %d bytes", bytes)
	}
}
