package replay_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/reseq/reseq/bench"
	"github.com/reseq/reseq/cmd/reseq/internal/replay"
	"github.com/reseq/reseq/scenarios"
)

func TestOnlyALaggingFeedIsWarnedOf(t *testing.T) {
	const lagging = "feeds = 2\nfeed_lag = '300ms'\n"
	for text, warns := range map[string]bool{
		lagging: true,
		lagging + "noise = '20ms'\nloss = '5%'\nsettings.max_wait = '40ms'": true,
		lagging + "keys = 2":                                true,
		lagging + "range = 4\nrecut = true":                 true,
		lagging + "settings.max_back = 200":                 true,
		lagging + "settings.max_back = 400":                 false,
		"restart_every = 500":                               false,
		"restart_every = 500\nnoise = '40ms'":               false,
		"restart_every = 500\nkeys = 3":                     false,
		"restart_every = 500\nfeeds = 2\nfeed_lag = '20ms'": false,
	} {
		path := filepath.Join(t.TempDir(), "s.toml")
		if err := os.WriteFile(path, []byte("messages = 3000\n"+text), 0o600); err != nil {
			t.Fatal(err)
		}
		source, err := scenarios.Open(path, scenarios.Options{Settings: map[string]string{"max-jump": "50"}})
		if err != nil {
			t.Fatal(err)
		}
		result, err := scenarios.Replay(source, bench.Buffers[bench.Word]()[0].New, nil)
		if warning := replay.Repeats(source, result); err != nil || (warning != "") != warns {
			t.Errorf("%q: got %q, %v", text, warning, err)
		}
	}
}
