package scenarios_test

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"

	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/ringbuf"
	"github.com/reseq/reseq/scenarios"
)

type (
	word     = [1]uint64
	settings = map[string]string
)

func newRing() engine.Buffer[word] { return ringbuf.New[word]() }

func open(t *testing.T, name string, options scenarios.Options) *scenarios.Source {
	t.Helper()
	source, err := scenarios.Open(name, options)
	if err != nil {
		t.Fatal(err)
	}
	return source
}

func replay(t *testing.T, source *scenarios.Source) scenarios.Result {
	t.Helper()
	result, err := scenarios.Replay(source, newRing, nil)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func write(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// recorded finds a trace whose licence keeps it out of the repository.
func recorded(t *testing.T, name string) string {
	t.Helper()
	path := filepath.Join(cmp.Or(os.Getenv("RESEQ_TRACES"), "../../shared/traces"), name)
	if _, err := os.Stat(path); err != nil && os.Getenv("CI") != "" {
		t.Fatal(err)
	} else if err != nil {
		t.Skipf("set RESEQ_TRACES to a folder that holds %s", name)
	}
	return path
}
