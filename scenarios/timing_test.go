package scenarios_test

import (
	"slices"
	"testing"
	"time"

	"github.com/reseq/reseq/scenarios"
)

const noisy = "messages = 1000\nnoise = '20ms'\nloss = '1%'\n"
const skewed = noisy + "sources = 3\nclock_skew = '1s'"

func TestSourcesAreKeysWithSkewedClocks(t *testing.T) {
	source := open(t, write(t, "s.toml", skewed), scenarios.Options{FindsOrder: true})
	want := generate(t, noisy+"keys = 3")
	for i, m := range want {
		want[i].Origin = m.Origin.Add(time.Duration(m.Key) * 500 * time.Millisecond)
	}
	if got := slices.Collect(source.Messages); !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got[:5], want[:5])
	}
}

func TestAProgramGetsSourcesAsOneStream(t *testing.T) {
	if got, want := generate(t, skewed), generate(t, noisy); !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got[:5], want[:5])
	}
}
