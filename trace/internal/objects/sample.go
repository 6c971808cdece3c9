package objects

import (
	"cmp"
	"errors"
	"io"

	"github.com/reseq/reseq/trace/internal/text"
)

// Sample is what the first objects of an input show.
type Sample struct {
	Fields
	Count     int    // of the objects
	First     string // the first object
	FirstLine int
}

// ReadSample learns the fields until the input ends, or isEnough says so of the objects and bytes so far.
// It fails only if there is no object. Any later fault is left for whoever reads the rows.
func ReadSample(cutter Cutter, isEnough func(f *Fields, objects, bytes int) bool) (*Sample, error) {
	var s Sample
	var r text.Record
	var firstFault error
	for bytes := 0; !isEnough(&s.Fields, s.Count, bytes); bytes += len(r.Raw) {
		object, err := cutter.Cut(&r)
		if err != nil && !errors.Is(err, io.EOF) {
			firstFault = err
		}
		if err != nil {
			break
		}
		if r.Fault != nil && firstFault == nil {
			firstFault = text.AtLine(r.Line, r.Fault)
		}
		if object == "" {
			continue
		}
		if s.Count == 0 {
			s.First, s.FirstLine = object, r.Line
		}
		s.Count++
		s.Learn(object)
	}
	if s.First == "" {
		return nil, cmp.Or(firstFault, text.AtLine(1, errors.New("there are no messages")))
	}
	return &s, nil
}
