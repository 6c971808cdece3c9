package scenarios_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/reseq/reseq/scenarios"
)

// radio writes the trace of a sender with a counter that wraps.
type radio struct {
	bits   int
	period time.Duration
	jitter float64 // in periods
	random *rand.Rand

	pos, ticks int
	rows       strings.Builder
}

func (r *radio) send(n int) *radio {
	for range n {
		at := (float64(r.ticks) + r.jitter*r.random.Float64()) * float64(r.period)
		fmt.Fprintf(&r.rows, "%d,%.0f\n", r.pos%(1<<r.bits), at)
		r.skip(1, 1)
	}
	return r
}

func (r *radio) skip(positions, ticks int) *radio {
	r.pos, r.ticks = r.pos+positions, r.ticks+ticks
	return r
}

// read returns the positions that are skipped, and the notes.
func (r *radio) read(t *testing.T) (skipped int, notes string) {
	source := open(t, write(t, "t.csv", "seq,arrival_ns\n"+r.rows.String()), scenarios.Options{Settings: settings{"wrap": fmt.Sprint(r.bits)}})
	return int(replay(t, source).Skipped), strings.Join(source.Notes[1:], "\n")
}

func newRadio(seed uint64) *radio {
	random := rand.New(rand.NewPCG(seed, 0))
	return &radio{
		bits: 8 + random.IntN(9), period: time.Duration(1+random.IntN(100_000)) * time.Microsecond, jitter: 0.3 * random.Float64(),
		random: random, pos: random.IntN(1 << 16),
	}
}

func TestPlainFadesAreLoss(t *testing.T) {
	for seed := range uint64(50) {
		r, lost := newRadio(seed), 0
		r.send(1 + r.random.IntN(500))
		for range 1 + seed%3 {
			round := 1 << r.bits
			fade := round*r.random.IntN(3) + round/2 + r.random.IntN(round/4-4)
			if (r.pos+fade)%round <= 1 {
				fade += 2
			}
			lost += fade
			r.skip(fade, fade).send(130 + r.random.IntN(300))
		}
		if skipped, notes := r.read(t); skipped != lost || !strings.Contains(notes, "that is a fade") || strings.Contains(notes, "warning") {
			t.Errorf("seed %d: skipped %d, want %d; %s", seed, skipped, lost, notes)
		}
	}
}

func TestPausesAreNoLoss(t *testing.T) {
	for seed := range uint64(50) {
		r := newRadio(seed)
		for range 1 + seed%4 {
			r.send(1+r.random.IntN(300)).skip(0, r.random.IntN(4<<r.bits))
		}
		if skipped, notes := r.send(50).read(t); skipped != 0 || strings.Contains(notes, "that is a fade") {
			t.Errorf("seed %d: skipped %d; %s", seed, skipped, notes)
		}
	}
}

// A sender that times out goes back to the first that was not acknowledged.
func TestResendsAfterAPauseAreNoLoss(t *testing.T) {
	for seed := range uint64(50) {
		r := newRadio(seed)
		round := 1 << r.bits
		window := 1 + r.random.IntN(64)
		r.send(200).skip(-window, (1+r.random.IntN(3))*round-window).send(200)
		if skipped, notes := r.read(t); skipped != 0 || strings.Contains(notes, "that is a fade") {
			t.Errorf("seed %d: skipped %d; %s", seed, skipped, notes)
		}
	}
}

func TestDoubtfulSilencesAreNoted(t *testing.T) {
	for name, tc := range map[string]struct {
		then    func(*radio)
		isNoted bool
	}{
		"a pause":                 {func(r *radio) { r.skip(0, 150).send(50) }, false},
		"a short fade":            {func(r *radio) { r.skip(120, 120).send(50) }, false},
		"a whole round":           {func(r *radio) { r.skip(256, 256).send(50) }, true},
		"a round and a little":    {func(r *radio) { r.skip(300, 300).send(50) }, true},
		"back at another rate":    {func(r *radio) { r.skip(150, 220).send(50) }, true},
		"a restart":               {func(r *radio) { r.skip(56, 56).send(100).skip(156, 156).send(50) }, true},
		"a restart at 1":          {func(r *radio) { r.skip(56, 56).send(100).skip(157, 157).send(50) }, true},
		"a straggler after pause": {func(r *radio) { r.skip(150, 150).send(1).skip(105, 0).send(50) }, true},
	} {
		r := &radio{bits: 8, period: 20 * time.Millisecond, random: rand.New(rand.NewPCG(1, 0))}
		tc.then(r.send(200))
		if _, notes := r.read(t); strings.Contains(notes, "do not show that it went round") != tc.isNoted || strings.Contains(notes, "that is a fade") {
			t.Errorf("%s: got %q", name, notes)
		}
	}
}
