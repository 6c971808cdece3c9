package engine

import (
	"math/rand/v2"
	"testing"
)

func TestKeyTableAgreesWithMap(t *testing.T) {
	random, table, want := rand.New(rand.NewPCG(1, 1)), newKeyTable[int, int](), map[int]uint64{}
	for step, size := range []int{5, 3000, 40, 700, 0} {
		for range 20_000 {
			if key := random.Int(); len(want) < size || len(want) == 0 {
				want[key] = random.Uint64()
				table.add(key).next = want[key]
				continue
			}
			number := uint32(random.IntN(table.len))
			key := table.at(number).key
			delete(want, key)
			table.remove(number)
			if r, _ := table.find(key); r != nil {
				t.Fatalf("step %d: key %d is found after its removal", step, key)
			}
		}
		for key, next := range want {
			if r, _ := table.find(key); r == nil || r.next != next {
				t.Fatalf("step %d: key %d has %+v, want next %d", step, key, r, next)
			}
		}
		if table.len != len(want) || len(table.slots) > 8*size+minSlots || len(table.chunks) > size/recordsInChunk+2 {
			t.Fatalf("step %d: %d keys, %d slots and %d chunks for %d keys", step, table.len, len(table.slots), len(table.chunks), len(want))
		}
	}
}
