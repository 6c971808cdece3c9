package keytable

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestTableAgreesWithList(t *testing.T) {
	type small int16
	agreesWithList(t, func(n int) int64 { return int64(n) << 32 })
	agreesWithList(t, func(n int) small { return small(n) })
	agreesWithList(t, func(n int) string { return fmt.Sprint(n) })
}

func agreesWithList[K comparable](t *testing.T, keyOf func(int) K) {
	random, table := rand.New(rand.NewPCG(1, 1)), New[K, int]()
	var want []int // by use
	added := 0
	for _, size := range []int{5, 3000, 40, 700, 0} {
		for range 10_000 {
			if len(want) < size || len(want) == 0 {
				e, _ := table.Add(keyOf(added))
				e.Value, want = added, append(want, added)
				added++
				continue
			}
			if oldest := table.At(table.Oldest()).Value; oldest != want[0] {
				t.Fatalf("the oldest is %d, want %d", oldest, want[0])
			}
			i := random.IntN(len(want)) >> (4 * random.IntN(4))
			n := want[i]
			want = slices.Delete(want, i, i+1)
			e, number := table.Find(keyOf(n))
			if e == nil || e.Value != n || table.At(number) != e {
				t.Fatalf("key %v has %+v", keyOf(n), e)
			}
			if random.IntN(4) == 0 {
				table.Use(e)
				want = append(want, n)
				continue
			}
			if moved := table.Remove(number); (moved != nil) != (int(number) < len(want)) {
				t.Fatalf("the removal of number %d of %d moved %+v", number, len(want)+1, moved)
			}
			if e, _ := table.Find(keyOf(n)); e != nil {
				t.Fatalf("key %v is found after its removal", keyOf(n))
			}
		}
		var got []int
		for e := range table.ByUse() {
			got = append(got, e.Value)
		}
		if !slices.Equal(got, want) || table.Len() != len(want) || len(table.slots) > 5*size+minSlots || len(table.chunks) > size/entriesInChunk+2 {
			t.Fatalf("%d keys, %d slots and %d chunks for %d keys, or another order", table.Len(), len(table.slots), len(table.chunks), len(want))
		}
	}
}

func TestLargeTableTakesAtMostTwelveBytesAKey(t *testing.T) {
	table := New[int, struct{}]()
	check := func() {
		if table.Len() > sparseSlots && 4*len(table.slots) > 12*table.Len() {
			t.Fatalf("%d slots for %d keys", len(table.slots), table.Len())
		}
	}
	for key := range 500_000 {
		table.Add(key)
		check()
	}
	for table.Len() > 0 {
		table.Remove(table.Oldest())
		check()
	}
}
