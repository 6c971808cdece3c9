package ratelog

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestEachMessageHasItsOwnBound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		logger := New(slog.New(slog.NewTextHandler(&out, nil)))
		for i := range 1000 {
			logger.With("try", i).Warn("often")
		}
		logger.Warn("seldom")
		time.Sleep(Window)
		logger.Warn("often")
		for text, want := range map[string]int{"msg=often": Burst + 1, "msg=seldom": 1, "omitted": 1, "omitted=990": 1} {
			if got := strings.Count(out.String(), text); got != want {
				t.Errorf("%q is there %d times, want %d", text, got, want)
			}
		}
	})
}
