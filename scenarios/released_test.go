package scenarios_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reseq/reseq/scenarios"
)

// The folder has the scenario files that release 98c1b64 printed or showed in its manual, and three with its
// other keys. replays.txt has what that release's replay gave for 5,000 messages of each. Never regenerate them.
func TestReleasedScenarioFilesGiveTheSameReplay(t *testing.T) {
	const folder = "testdata/98c1b64"
	replays, err := os.ReadFile(filepath.Join(folder, "replays.txt"))
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.SplitSeq(strings.TrimSpace(string(replays)), "\n") {
		name, want, _ := strings.Cut(line, " ")
		r := replay(t, open(t, filepath.Join(folder, name), scenarios.Options{Messages: new(int64(5000))}))
		got := fmt.Sprintf("pushed %d sent %d dropped %d skipped %d held %d wait %.3f %.3f",
			r.Pushed, r.Sent, r.Dropped, r.Skipped, r.PeakHeld, 1000*r.Wait.Mean.Seconds(), 1000*r.Wait.Max.Seconds())
		if got != want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, want)
		}
	}
}
