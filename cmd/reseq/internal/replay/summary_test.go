package replay_test

import (
	"strings"
	"testing"
	"time"

	"github.com/reseq/reseq/cmd/reseq/internal/replay"
	"github.com/reseq/reseq/scenarios"
)

func TestWarnsOfLateDropsFarOverTheShare(t *testing.T) {
	for _, c := range []struct {
		share        float64
		pushed, late uint64
		want         string
	}{
		{0.005, 100_000, 9800, "feed: 9.8% were dropped as late, far over --adapt-late 0.5%"},
		{0.005, 100_000, 1500, ""},
		{0.005, 100, 10, ""},
		{0, 100_000, 9800, ""},
	} {
		source, result := scenarios.Source{Name: "feed", IsSimulated: true}, scenarios.Result{}
		source.Config.MaxWait, source.Config.AdaptLate, result.Pushed, result.DroppedLate = time.Second, c.share, c.pushed, c.late
		if got := strings.Join(replay.Warnings(&source, result), ""); !strings.HasPrefix(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
