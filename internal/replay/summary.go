// Package replay presents a replay: its summary, its events, and its metrics by the second.
package replay

import (
	"fmt"
	"io"
	"time"

	"github.com/reseq/reseq/internal/format"
	"github.com/reseq/reseq/scenarios"
)

// Summary is a replay's result as JSON.
type Summary struct {
	Source    string  `json:"source"`
	Capacity  int     `json:"capacity"`
	MaxWaitMs float64 `json:"max_wait_ms"`
	First     uint64  `json:"first"`
	Strict    bool    `json:"strict"`

	Pushed    uint64 `json:"pushed"`
	Sent      uint64 `json:"sent"`
	Dropped   uint64 `json:"dropped"`
	Late      uint64 `json:"late"`
	Duplicate uint64 `json:"duplicate"`
	Stray     uint64 `json:"stray"`
	Full      uint64 `json:"full"`
	Expired   uint64 `json:"expired"`
	Skipped   uint64 `json:"skipped"`
	Restarts  uint64 `json:"restarts"`
	PeakHeld  int    `json:"peak_held"`
	WaitMs    waits  `json:"wait_ms"`
}

type waits struct {
	Mean float64 `json:"mean"`
	P50  float64 `json:"p50"`
	P99  float64 `json:"p99"`
	P999 float64 `json:"p999"`
	Max  float64 `json:"max"`
}

// Summarize returns the JSON form of a result.
func Summarize(source *scenarios.Source, r scenarios.Result) Summary {
	ms := func(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
	return Summary{
		Source: source.Name, Capacity: source.Config.Capacity, MaxWaitMs: ms(source.Config.MaxWait), First: source.Config.First,
		Strict: source.Config.Strict,
		Pushed: r.Pushed, Sent: r.Sent, Dropped: r.Dropped, Skipped: r.Skipped, PeakHeld: r.PeakHeld,
		Late: r.DroppedLate, Duplicate: r.DroppedDuplicate, Stray: r.DroppedStray, Full: r.DroppedFull, Expired: r.DroppedExpired,
		WaitMs: waits{ms(r.Wait.Mean), ms(r.Wait.P50), ms(r.Wait.P99), ms(r.Wait.P999), ms(r.Wait.Max)},
	}
}

// Print writes a result for people.
func Print(w io.Writer, source *scenarios.Source, r scenarios.Result) error {
	_, err := fmt.Fprintf(w, `%s
  settings   %s
  pushed     %s
  sent       %s, positions rising strictly
  dropped    %s
  skipped    %s
  peak held  %s
  wait       %s
`, Title(source), format.Settings(source.Config), format.Count(r.Pushed),
		format.Total(r.Sent, format.Part{Name: "passthru", Count: r.SentPassthru}, format.Part{Name: "buffered", Count: r.SentBuffered}),
		format.Dropped(r.Stats), format.Skipped(r.Stats), format.Count(r.PeakHeld), format.Waits(r.Wait))
	return err
}

// Title names a source.
func Title(source *scenarios.Source) string {
	if source.Description == "" {
		return source.Name
	}
	return source.Name + ": " + source.Description
}

// Warning says what is risky about a source's settings, or returns "".
func Warning(source *scenarios.Source, r scenarios.Result) string {
	if source.Config.MaxWait > 0 || source.Config.Strict || r.Skipped == 0 {
		return ""
	}
	return fmt.Sprintf("%s: loss with no --max-wait: each gap holds up the stream until more than %s are held (skipped %s, longest wait %s)",
		source.Name, format.Count(source.Config.Capacity), format.Count(r.Skipped), format.Duration(r.Wait.Max))
}
