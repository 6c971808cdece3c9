package bench

import (
	"errors"
	"testing"
	"time"

	"github.com/reseq/reseq/engine/eventtime"
	"github.com/reseq/reseq/scenarios"
)

func TestEveryRivalSendsWhatTheSorterDoes(t *testing.T) {
	const ms = time.Millisecond
	for _, source := range openAll(t, []string{"in-order", "depth-4096", "reversed", "two-feeds", "skewed-clocks"}, scenarios.Options{Messages: new(int64(6000))}) {
		for _, config := range []eventtime.Config{
			{}, {Lateness: 3 * ms}, {Lateness: time.Hour}, {Lateness: time.Hour, Capacity: 101},
			{Lateness: 20 * ms, MaxWait: 150 * ms, IdleTimeout: 10 * ms, MaxAhead: 50 * ms},
		} {
			trial, err := NewEventTimeTrial[[4]uint64](source, config, 0)
			if err != nil {
				t.Fatal(err)
			}
			for _, c := range trial.contenders {
				if err := trial.Run(c.name, 2); err != nil {
					t.Errorf("%+v: %v", config, err)
				}
			}
			trial.workload.sends.add(1, 0)
			for _, c := range trial.contenders {
				if err := trial.Run(c.name, 1); !errors.Is(err, scenarios.ErrCheckFailed) {
					t.Errorf("%s: wrong output gives %v", c.name, err)
				}
			}
		}
	}
}
