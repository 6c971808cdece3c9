package format

import (
	"strings"

	"github.com/reseq/reseq/engine/eventtime"
	"github.com/reseq/reseq/internal/bytime"
	"github.com/reseq/reseq/scenarios"
)

// MadeUpWaits goes beside the waits of a source that lacks arrival times.
const MadeUpWaits = "The trace has no arrival times, so the waits are on a made-up clock and mean little."

// sorterSettings has the lateness even if it is zero.
func sorterSettings(c eventtime.Config) []setting {
	list := []setting{durationSetting(c.Lateness, "lateness", "Lateness")}
	if c.MaxWait > 0 {
		list = append(list, durationSetting(c.MaxWait, "max-wait", "MaxWait"))
	}
	list = append(list, numberSetting(uint64(c.Capacity), "capacity", "Capacity"))
	if c.MaxAhead > 0 {
		list = append(list, durationSetting(c.MaxAhead, "max-ahead", "MaxAhead"))
	}
	if c.IdleTimeout > 0 {
		list = append(list, durationSetting(c.IdleTimeout, "idle-timeout", "IdleTimeout"))
	}
	return list
}

func sorterText(c eventtime.Config) string {
	parts := []string{"by event time"}
	for _, s := range sorterSettings(c) {
		if s.flag == "capacity" {
			s.flagValue = Count(c.Capacity)
		}
		parts = append(parts, s.text())
	}
	return strings.Join(parts, ", ")
}

// SorterFlags formats the settings of a source that is ordered by event time.
func SorterFlags(source *scenarios.Source) string {
	c := bytime.Config(source)
	list := sorterSettings(c)
	if c.MaxWait == 0 && source.Reseed != nil { // a scenario may have one of its own
		list = append(list, durationSetting(0, "max-wait", "MaxWait"))
	}
	return flags(list)
}

// SorterConfig formats the same as Go.
func SorterConfig(source *scenarios.Source) string {
	c := bytime.Config(source)
	list := sorterSettings(c)
	if c.MaxSources > 0 {
		list = append(list, numberSetting(uint64(c.MaxSources), "", "MaxSources"))
	}
	return literal("eventtime.Config", list)
}
