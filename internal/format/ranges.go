package format

import "github.com/reseq/reseq/scenarios"

// CountField returns the field that a handler needs for a source's ranges, after a comma, or "".
func CountField(source *scenarios.Source) string {
	if !hasCount(source, func(count uint64) bool { return count > 1 }) {
		return ""
	}
	return ", Count: countOf"
}

// ExpectCall returns the line of Go that a source's heartbeats need, or "".
func ExpectCall(source *scenarios.Source) string {
	const comment = " // for each heartbeat; next is the position that it announces"
	switch {
	case !hasCount(source, func(count uint64) bool { return count == 0 }):
		return ""
	case source.Keyed:
		return "e.Expect(now, key, epoch, next)" + comment
	}
	return "e.Expect(now, next)" + comment
}

func hasCount(source *scenarios.Source, fits func(count uint64) bool) bool {
	if source.Counted {
		for m := range source.Messages {
			if fits(m.Count) {
				return true
			}
		}
	}
	return false
}
