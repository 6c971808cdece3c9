package trace

import (
	"math/rand/v2"
	"testing"
)

func TestSeriesKeepsWhatASliceWould(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for width := range 65 {
		checkSeries[uint64](t, random, width)
		checkSeries[int64](t, random, width)
		checkSeries[uint32](t, random, width)
	}
}

func checkSeries[T integer](t *testing.T, random *rand.Rand, width int) {
	var got series[T]
	want, base, step := make([]T, 5*chunkRows), random.Uint64()>>random.IntN(64), 1+999*random.Uint64N(2)
	for row := range 4*chunkRows + 7 {
		if row/chunkRows != 1 {
			want[row] = T(base + step*(random.Uint64()>>(64-width)))
			got.set(row, want[row])
		}
	}
	for _, row := range []int{0, chunkRows + 5} { // in a packed chunk, and in one that was passed over
		want[row] = T(row)
		got.set(row, T(row))
	}
	for row, value := range want {
		if got.at(uint32(row)) != value {
			t.Fatalf("%T of %d bits, row %d: got %d, want %d", value, width, row, got.at(uint32(row)), value)
		}
	}
}

func TestSeriesPacksTimesOfACoarseClock(t *testing.T) {
	var times series[int64]
	for row := range chunkRows + 1 {
		times.set(row, 1_700_000_000e9+int64(row)*1e6)
	}
	if c := times.chunks[0]; c.plain != nil || len(c.packed) > 2*chunkRows {
		t.Errorf("got %d bits a row", c.width)
	}
}
