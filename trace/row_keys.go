package trace

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

func (p *rowParser) findMoreKeys(h header, o Options) error {
	for _, name := range o.Keys[min(1, len(o.Keys)):] {
		index, err := role{name: "key", given: name}.find(h, false)
		switch {
		case err != nil:
			return err
		case index < 0 || p.key.index < 0 || o.key() == "":
			return errors.New("each of several --key flags must name a column")
		case index == p.key.index || slices.Contains(p.moreKeys, index):
			return fmt.Errorf("--key names %s twice", quote(h.names[index]))
		}
		p.moreKeys = append(p.moreKeys, index)
	}
	return nil
}

// keyOf joins the cells of a row's key. If all are empty, the row has none.
func (p *rowParser) keyOf(cells []string) string {
	const separator = ", "
	first := label(cell(cells, p.key.index))
	if len(p.moreKeys) == 0 {
		return first
	}
	key := keyPart(first)
	for _, column := range p.moreKeys {
		key += separator + keyPart(label(cell(cells, column)))
	}
	if len(key) == len(p.moreKeys)*len(separator) {
		return ""
	}
	return key
}

// keyPart quotes what could make two different keys read alike.
func keyPart(text string) string {
	if strings.ContainsAny(text, `,"`) {
		return strconv.Quote(text)
	}
	return text
}

// carryEpochs gives a row with an empty epoch the latest of its key, as some senders give it only when they start.
// The rows must be in order of arrival. Those before a key's first epoch form an epoch of their own.
func (t *Trace) carryEpochs() {
	if !t.hasEmptyEpoch {
		return
	}
	latest := slices.Repeat([]uint32{t.emptyEpoch}, max(len(t.Keys), 1))
	carried, isStillEmpty := 0, false
	for n := range uint32(t.len) {
		i := t.arrived(n)
		switch epoch, ofKey := t.epoch.at(i), &latest[t.key.at(i)]; {
		case epoch != t.emptyEpoch:
			*ofKey = epoch
		case *ofKey == t.emptyEpoch:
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
