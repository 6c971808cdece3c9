package scenarios_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/reseq/reseq/internal/extra"
	"github.com/reseq/reseq/scenarios"
)

const noisy = "messages = 1000\nnoise = '20ms'\nloss = '1%'\n"
const skewed = noisy + "sources = 3\nclock_skew = '1s'"

func TestSourcesAreKeysWithSkewedClocks(t *testing.T) {
	name := filepath.Join(t.TempDir(), "s.toml")
	if err := os.WriteFile(name, []byte(skewed), 0o600); err != nil {
		t.Fatal(err)
	}
	source, err := extra.Open[scenarios.Source](name, scenarios.Options{}, extra.Options{})
	if err != nil {
		t.Fatal(err)
	}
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
