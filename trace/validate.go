package trace

import (
	"errors"
	"slices"
	"strings"
)

// Validate refuses options that contradict each other. Its errors call them by the flags of the reseq command.
func (o Options) Validate() error {
	if o.Count != "" && o.Last != "" {
		return errors.New("--count and --last both give a row's range, so give only one of them")
	}
	if o.RowOrder != "" && o.RowOrder != FileOrder && o.RowOrder != TimeOrder {
		return errors.New("--row-order takes file or time")
	}
	for i, status := range o.Statuses {
		if status == "" || slices.ContainsFunc(o.Statuses[:i], func(earlier string) bool { return strings.EqualFold(earlier, status) }) {
			return errors.New("--order takes each status once, with commas between them")
		}
	}
	return nil
}
