package main

import (
	"fmt"
	"os"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// progress is a bar on a terminal. In a log it is a line for each new label, and a few between.
// It starts no goroutine, which would disturb the timings.
type progress struct {
	bar                 *progressbar.ProgressBar
	label               string
	done, logged, steps int
}

func newProgress(steps int) *progress {
	p := &progress{steps: steps}
	if term.IsTerminal(int(os.Stderr.Fd())) {
		p.bar = progressbar.NewOptions(steps+1, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetWidth(30))
	}
	return p
}

func (p *progress) step(label string) {
	const linesInLog = 5
	if p.done == p.steps { // the number was an estimate
		return
	}
	if p.bar != nil {
		p.bar.Describe(label)
		_ = p.bar.Add(1) // progress that cannot be shown is no reason to stop
	} else if label != p.label || p.done-p.logged > max(p.steps/linesInLog, 10) {
		p.logged = p.done
		fmt.Fprintf(os.Stderr, "[%3d%%] %s\n", 100*p.done/p.steps, label)
	}
	p.label = label
	p.done++
}

func (p *progress) hide() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}
