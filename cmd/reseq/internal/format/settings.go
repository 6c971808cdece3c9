package format

import (
	"fmt"
	"strings"
	"time"

	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/internal/bytime"
	"github.com/reseq/reseq/scenarios"
)

// setting is one that is switched on, as a flag and as a field of its config.
type setting struct {
	flag, flagValue   string
	field, fieldValue string
}

func numberSetting(n uint64, flag, field string) setting {
	return setting{flag, fmt.Sprint(n), field, fmt.Sprint(n)}
}

func distanceSetting(n uint64, flag, field string) setting {
	s := numberSetting(n, flag, field)
	if n == engine.Unlimited {
		s.fieldValue = "engine.Unlimited"
	}
	return s
}

func durationSetting(d time.Duration, flag, field string) setting {
	return setting{flag, d.String(), field, GoDuration(d)}
}

func (s setting) text() string {
	return strings.TrimSpace(strings.ReplaceAll(s.flag, "-", " ") + " " + s.flagValue)
}

func settings(c engine.KeyedConfig) (ofStream, ofKeys []setting) {
	list := &ofStream
	add := func(on bool, s setting) {
		if on {
			*list = append(*list, s)
		}
	}
	number := func(n uint64, flag, field string) { add(n > 0, numberSetting(n, flag, field)) }
	duration := func(d time.Duration, flag, field string) { add(d > 0, durationSetting(d, flag, field)) }

	number(uint64(c.Capacity), "capacity", "Capacity")
	duration(c.MaxWait, "max-wait", "MaxWait")
	number(c.First, "first", "First")
	add(c.AdaptLate > 0, setting{"adapt-late", Percent(c.AdaptLate), "AdaptLate", fmt.Sprintf("%.3g", c.AdaptLate)})
	number(uint64(c.MaxBytes), "max-bytes", "MaxBytes")
	add(c.Join, setting{"join", "", "Join", "true"})
	add(c.Strict, setting{"strict", "", "Strict", "true"})
	add(c.MaxJump > 0, distanceSetting(c.MaxJump, "max-jump", "MaxJump"))
	add(c.MaxBack > 0, distanceSetting(c.MaxBack, "max-back", "MaxBack"))
	list = &ofKeys
	duration(c.IdleTimeout, "idle-timeout", "IdleTimeout")
	duration(c.EpochGrace, "epoch-grace", "EpochGrace")
	number(uint64(c.MaxKeys), "max-keys", "MaxKeys")
	number(uint64(c.MaxHeld), "max-held", "MaxHeld")
	return ofStream, ofKeys
}

// Settings formats a source's settings for people.
func Settings(source *scenarios.Source) string {
	if bytime.Is(source) {
		return sorterText(bytime.Config(source))
	}
	c, maxWait := source.Config, "none"
	if c.MaxWait > 0 {
		maxWait = c.MaxWait.String()
	}
	text := fmt.Sprintf("capacity %s, max wait %s", Count(c.Capacity), maxWait)
	if source.Keyed {
		text = "for each key " + text
	}
	if HasOneFirst(source) {
		text += fmt.Sprint(", first position ", c.First)
	}
	c.Capacity, c.MaxWait, c.First = 0, 0, 0
	ofStream, ofKeys := settings(c)
	for _, s := range append(ofStream, ofKeys...) {
		text += ", " + s.text()
	}
	return text
}

// HasOneFirst reports whether Config.First is known to be where all of a source's streams start.
func HasOneFirst(source *scenarios.Source) bool {
	return !bytime.Is(source) && !source.Config.Join && (!source.Keyed || source.Config.First > 0)
}

// Flags formats a config as flags. It leaves out First, which a source knows by itself.
func Flags(c engine.KeyedConfig) string {
	c.First = 0
	ofStream, ofKeys := settings(c)
	return flags(append(ofStream, ofKeys...))
}

func flags(list []setting) string {
	var words []string
	for _, s := range list {
		words = append(words, strings.TrimSpace("--"+s.flag+" "+s.flagValue))
	}
	return strings.Join(words, " ")
}

// GoConfig formats a config as Go. An engine refuses one that sets no limit, so that gets the default capacity.
func GoConfig(c engine.KeyedConfig, keyed bool) string {
	if c.Capacity == 0 && c.MaxWait == 0 && !c.Strict {
		c.Capacity = engine.DefaultCapacity
	}
	ofStream, ofKeys := settings(c)
	if !keyed {
		return literal("engine.Config", ofStream)
	}
	return literal("engine.KeyedConfig", append([]setting{{field: "Config", fieldValue: literal("engine.Config", ofStream)}}, ofKeys...))
}

func literal(name string, list []setting) string {
	var fields []string
	for _, s := range list {
		fields = append(fields, s.field+": "+s.fieldValue)
	}
	return name + "{" + strings.Join(fields, ", ") + "}"
}

// GoDuration formats a duration as Go.
func GoDuration(d time.Duration) string {
	if d == 0 {
		return "0"
	}
	unit := time.Second
	for _, name := range []string{"Second", "Millisecond", "Microsecond"} {
		if d%unit == 0 {
			return fmt.Sprintf("%d * time.%s", d/unit, name)
		}
		unit /= 1000
	}
	return fmt.Sprintf("%d * time.Nanosecond", d)
}
