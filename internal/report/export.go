package report

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/reseq/reseq/internal/compare"
	"github.com/reseq/reseq/internal/format"
	"github.com/reseq/reseq/internal/inspect"
	"github.com/reseq/reseq/internal/replay"
)

// File is one to write beside the page. No user's text is in its name.
type File struct {
	Name  string
	Write func(io.Writer) error
}

// prefix numbers the sources, if there are several.
func (r *Report) prefix(i int) string {
	if len(r.streams) == 1 {
		return ""
	}
	return fmt.Sprint(i+1, "-")
}

// Histograms returns each source's waits in milliseconds, and its push times in nanoseconds.
func (r *Report) Histograms() (files []File) {
	for i, s := range r.streams {
		files = append(files, File{r.prefix(i) + "waits.hgrm", s.waits.WriteHgrm})
		for _, t := range s.speed.Timings() {
			files = append(files, File{r.prefix(i) + "push-" + t.Name + ".hgrm", func(w io.Writer) error {
				return replay.WriteHgrm(w, t.PushTimes, time.Nanosecond)
			}})
		}
	}
	return files
}

// Charts returns the page's plots as SVG, on a ground of their own so that they read on any page.
func (r *Report) Charts() (files []File) {
	add := func(prefix string, c *chart) {
		files = append(files, File{prefix + c.Name + ".svg", func(w io.Writer) error { return templates.ExecuteTemplate(w, "file", c) }})
	}
	p := r.page()
	add("", p.Speed)
	for i, s := range p.Sections {
		for _, c := range append([]*chart{s.Trade, s.Waits, s.Pushes}, s.Timeline...) {
			c.Title += " · " + format.Text(filepath.Base(s.Source.Name))
			add(r.prefix(i), c)
		}
	}
	return files
}

// Print writes the verdict for a terminal.
func (r *Report) Print(w io.Writer) error {
	var text bytes.Buffer
	fmt.Fprintf(&text, "Embed the %s.\n", r.judged.Verdict().Embed)
	for _, s := range r.streams {
		fmt.Fprintf(&text, "%s\n  stream    %s\n  settings  %s\n", s.source.Name, s.diagnosis(), s.chosen.Flags())
		for _, caveat := range s.caveats() {
			fmt.Fprintf(&text, "  %s\n", caveat)
		}
	}
	_, err := text.WriteTo(w)
	return err
}

type reportJSON struct {
	Command string          `json:"command"`
	CPU     string          `json:"cpu"`
	Method  compare.Method  `json:"method"`
	Verdict compare.Verdict `json:"verdict"`
	Depths  json.RawMessage `json:"depths"`
	Sources []streamJSON    `json:"sources"`
}

type streamJSON struct {
	Source   string          `json:"source"`
	Caveats  []string        `json:"caveats,omitempty"`
	Inspect  *inspect.Report `json:"inspect"`
	Tune     json.RawMessage `json:"tune"`
	Replay   replay.Summary  `json:"replay"`
	Compare  json.RawMessage `json:"compare"`
	Timeline timeline        `json:"timeline"`
	Grid     *grid           `json:"grid"`
}

// WriteJSON writes each part as the command of its name does.
func (r *Report) WriteJSON(w io.Writer) (err error) {
	raw := func(write func(io.Writer) error) json.RawMessage {
		var text bytes.Buffer
		err = cmp.Or(err, write(&text))
		return text.Bytes()
	}
	out := reportJSON{Command: r.command(), CPU: cpuModel(), Method: r.byDepth.Method, Verdict: r.judged.Verdict(), Depths: raw(r.byDepth.WriteJSON)}
	for _, s := range r.streams {
		timed := compare.Report{Method: out.Method, Results: []*compare.Result{s.speed}}
		out.Sources = append(out.Sources, streamJSON{
			s.source.Name, s.caveats(), s.inspection, raw(s.tuning.WriteJSON), replay.Summarize(&s.source, s.result), raw(timed.WriteJSON), s.timeline, s.grid,
		})
	}
	if err != nil {
		return err
	}
	return format.JSON(w, out)
}
