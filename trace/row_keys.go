package trace

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/reseq/reseq/trace/internal/text"
)

func (p *rowParser) findMoreKeys(h header, o Options) error {
	for _, name := range o.Keys[min(1, len(o.Keys)):] {
		index, err := role{name: "key", given: name}.find(h, false)
		switch {
		case err != nil:
			return err
		case index < 0 || p.key < 0 || o.key() == "":
			return errors.New("each of several --key flags must name a column")
		case index == p.key || slices.Contains(p.moreKeys, index):
			return fmt.Errorf("--key names %s twice", text.Quote(h.names[index]))
		}
		p.moreKeys = append(p.moreKeys, index)
	}
	return nil
}

// keyOf joins the cells of a row's key. If all are empty, the row has none.
func (p *rowParser) keyOf(cells []string) string {
	const separator = ", "
	first := label(cells, p.key)
	if len(p.moreKeys) == 0 {
		return first
	}
	key := keyPart(first)
	for _, column := range p.moreKeys {
		key += separator + keyPart(label(cells, column))
	}
	if len(key) == len(p.moreKeys)*len(separator) {
		return ""
	}
	return key
}

// keyPart quotes what could make two different keys read alike.
func keyPart(part string) string {
	if strings.ContainsAny(part, `,"`) {
		return strconv.Quote(part)
	}
	return part
}

// carryEpochs gives a row with an empty epoch the latest of its key, as some senders give it only when they start.
// The rows must be in order of arrival. Those before a key's first epoch form an epoch of their own.
func (t *Trace) carryEpochs(empty uint32) {
	latest := slices.Repeat([]uint32{empty}, max(len(t.Keys), 1))
	carried, isStillEmpty := 0, false
	for n := range uint32(t.len) {
		i := t.arrived(n)
		switch epoch, ofKey := t.epoch.at(i), &latest[t.key.at(i)]; {
		case epoch != empty:
			*ofKey = epoch
		case *ofKey == empty:
			isStillEmpty = true
		default:
			t.epoch.set(int(i), *ofKey)
			carried++
		}
	}
	if !isStillEmpty {
		t.Epochs--
	}
	if carried > 0 {
		t.notef("giving the latest epoch of its key to each row that has none, %d in all", carried)
	}
}
