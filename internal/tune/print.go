package tune

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/reseq/reseq/internal/format"
	"github.com/reseq/reseq/internal/replay"
	"github.com/reseq/reseq/scenarios"
)

// String spells the objective as flags.
func (o Objective) String() string {
	text := "--max-drop " + format.Percent(o.MaxDrop)
	if o.MaxDelay > 0 {
		text += " --max-delay " + o.MaxDelay.String()
	}
	if o.P99Delay > 0 {
		text += " --p99-delay " + o.P99Delay.String()
	}
	if o.MaxHeld > 0 {
		text += fmt.Sprint(" --max-held ", o.MaxHeld)
	}
	return text
}

// Flags spells the settings for reseq replay.
func (p *Point) Flags() string { return format.Flags(p.Source.Config) }

// Go spells the settings as a config, and below it what ranges and heartbeats need.
func (p *Point) Go() string { return strings.Join(p.goLines(), "\n") }

func (p *Point) goLines() []string {
	lines, handler := []string{format.GoConfig(p.Source.Config, p.Source.Keyed)}, "Handler[T]"
	if p.Source.Keyed {
		handler = "KeyedHandler[K, T]"
	}
	if count := format.CountField(p.Source); count != "" {
		lines = append(lines, "engine."+handler+"{Send: send"+count+"} // countOf returns how many positions a value covers")
	}
	if expect := format.ExpectCall(p.Source); expect != "" {
		lines = append(lines, expect)
	}
	return lines
}

// unit names what drops are counted in.
func unit(source *scenarios.Source) string {
	if source.Counted {
		return "positions"
	}
	return "messages"
}

// Label spells only the setting that a curve varies.
func (p *Point) Label() string {
	switch {
	case p.AdaptLate > 0:
		return "adapt late " + format.Percent(p.AdaptLate)
	case p.MaxWait > 0:
		return "max wait " + p.MaxWait.String()
	}
	return "capacity " + format.Count(p.Capacity)
}

// Outcome spells what the settings did.
func (p *Point) Outcome() string {
	w := p.Result.Wait
	return fmt.Sprintf("drops %s; wait mean %s, p99 %s, longest %s; peak held %s",
		p.dropsText(), format.Duration(w.Mean), format.Duration(w.P99), format.Duration(w.Max), format.Count(p.Result.PeakHeld))
}

func (p *Point) dropsText() string { return format.WithShare(p.Drops, p.DropShare) }

// Limit spells what hindsight allows.
func (t *Tuning) Limit() string {
	w := t.Hindsight.Wait
	return fmt.Sprintf("Knowing in advance what is lost, dropping nothing costs a mean wait of %s, a longest of %s, and %s held.",
		format.Duration(w.Mean), format.Duration(w.Max), format.Count(t.Hindsight.PeakHeld))
}

// Evidence spells the margin and the check, a sentence each.
func (t *Tuning) Evidence() []string {
	c, margin := t.Check, "no margin, as the objective leaves no room for one"
	if c.Margin > 0 {
		margin = "a margin of " + format.Percent(c.Margin) + " on the wait and the capacity"
		if r := t.Recommended; r.MaxWait == t.Objective.MaxDelay || r.Capacity == t.Objective.MaxHeld {
			margin += ", cut off at the objective's limit"
		}
	}
	sentences := []string{fmt.Sprintf("Tuned on %s, with %s.", c.TunedOn, margin)}
	if c.Passed || t.Source.Reseed != nil {
		sentences = append(sentences, fmt.Sprintf("Checked on %s: %s dropped of %s.",
			c.Data, format.WithShare(c.Drops, float64(c.Drops)/float64(max(c.Messages, 1))), format.Count(c.Messages)))
	}
	if c.Thin {
		sentences = append(sentences, "The evidence is thin. "+c.Caveat)
	}
	return sentences
}

// Print writes the tuning for people.
func (t *Tuning) Print(w io.Writer) error {
	var text bytes.Buffer
	fmt.Fprintf(&text, "%s\nObjective: %s\nDrops are the late ones that the settings cause, not the network's losses or duplicates.\n", replay.Title(t.Source), t.Objective)
	if t.Source.Counted {
		fmt.Fprintln(&text, "They count positions, as a range can be late in part.")
	}
	fmt.Fprintln(&text)
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "  frontier\tdrops\tmean wait\tp99\tlongest\tpeak held")
	for _, curve := range t.Frontier {
		for _, p := range curve.Points {
			w := p.Result.Wait
			fmt.Fprintf(table, "  %s\t%s\t%s\t%s\t%s\t%s\n", p.Label(), p.dropsText(),
				format.Duration(w.Mean), format.Duration(w.P99), format.Duration(w.Max), format.Count(p.Result.PeakHeld))
		}
	}
	if err := table.Flush(); err != nil {
		return err
	}
	fmt.Fprintf(&text, "\n%s\n\n", t.Limit())
	if t.Best == nil {
		fmt.Fprintln(&text, "No settings meet the objective. The nearest that can be met:")
		for _, a := range t.Nearest {
			fmt.Fprintf(&text, "  %s\n    with %s\n    %s\n", a.Objective, a.Point.Flags(), a.Point.Outcome())
		}
	} else {
		goLines := t.Recommended.goLines()
		goLines[0] += format.FirstComment(t.Recommended.Source)
		fmt.Fprintf(&text, "Best on this data: %s\n  %s\n\nRecommended: %s\n  %s\n  %s\n\n  %s\n", t.Best.Flags(), t.Best.Outcome(),
			t.Recommended.Flags(), t.Recommended.Outcome(), strings.Join(t.Evidence(), "\n  "), strings.Join(goLines, "\n  "))
	}
	_, err := text.WriteTo(w)
	return err
}
