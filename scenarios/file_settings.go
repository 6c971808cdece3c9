package scenarios

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/reseq/reseq/internal/setting"
)

// settingsTable is the [settings] of a scenario file. The declarations of package setting say which keys it may have.
type settingsTable map[string]any

func settingOf(key string) (setting.Setting, bool) {
	i := slices.IndexFunc(setting.All, func(s setting.Setting) bool { return s.Key() != "" && strings.EqualFold(s.Key(), key) })
	if i < 0 {
		return setting.Setting{}, false
	}
	return setting.All[i], true
}

func (t settingsTable) applyTo(source *Source) error {
	for _, key := range slices.Sorted(maps.Keys(t)) {
		var err error
		if s, isKnown := settingOf(key); isKnown {
			err = setValue(s, &source.Config, key, t[key])
		} else if strings.EqualFold(key, "change") {
			source.Changes, err = readChanges(t[key])
		} else {
			err = unknownSetting("", key)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func unknownSetting(table, key string) error {
	return &keyError{key: `(settings\.)?` + regexp.QuoteMeta(key), cause: fmt.Sprintf("unknown key %q", "settings."+table+key)}
}

func setValue(s setting.Setting, config *Config, key string, value any) error {
	if err := s.Set(config, fmt.Sprint(value)); err != nil {
		return &keyError{key: `(settings\.)?` + key, cause: setting.Blame(key, err).Error()}
	}
	return nil
}

// readChanges reads the tables [[settings.change]].
func readChanges(value any) (changes []Change, err error) {
	tables, isList := value.([]any)
	if !isList {
		tables = []any{value}
	}
	for i, table := range tables {
		fault := func(cause string) error { return &keyError{`(settings\.)?change`, i, cause} }
		keys, _ := table.(map[string]any)
		var after, maxWait *span
		for _, key := range slices.Sorted(maps.Keys(keys)) {
			d := new(span)
			switch strings.ToLower(key) {
			case "after":
				after = d
			case "max_wait":
				maxWait = d
			default:
				return nil, unknownSetting("change.", key)
			}
			if err := d.UnmarshalText(fmt.Append(nil, keys[key])); err != nil {
				return nil, fault(key + ": " + err.Error())
			}
		}
		if maxWait == nil {
			return nil, fault("a change needs `max_wait`")
		}
		changes = append(changes, Change{cmp.Or(after, new(span)).Duration, maxWait.Duration})
	}
	slices.SortStableFunc(changes, func(a, b Change) int { return cmp.Compare(a.After, b.After) })
	return changes, nil
}
