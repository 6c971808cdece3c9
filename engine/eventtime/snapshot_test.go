package eventtime_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/engine/eventtime"
)

var fixtureConfig = eventtime.Config{Lateness: 10, MaxWait: 100, MaxAhead: 500, IdleTimeout: 60}

// fixture has live and idle sources, a suspect and equal times. Users have such files, so never write it again.
func fixture(t *testing.T) []byte {
	t.Helper()
	file, err := os.ReadFile("testdata/sorter-v2.snapshot")
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func TestStoredSnapshotOpens(t *testing.T) {
	s := newStory(t, fixtureConfig)
	s.push("idle", 980).until(50).push("a", 1000, 1030).push("b", 1020, 1030).until(70).push("a", 9000).push("b", 999).gives("980, 1000, 1020, 999 late")
	var written bytes.Buffer
	if err := s.Snapshot(&written, 80, decimal); err != nil || !bytes.Equal(written.Bytes(), fixture(t)) {
		t.Errorf("got %x, %v", written.Bytes(), err)
	}

	restored := newStory(t, fixtureConfig)
	restored.now = 5000
	if err := restored.Restore(bytes.NewReader(fixture(t)), 5000, decimal); err != nil {
		t.Fatal(err)
	}
	restored.standsAt(1020, "a")
	restored.until(5069).gives("")
	restored.until(5070).gives("1030 timeout, 1030 timeout")
	restored.until(5090).gives("9000 stray")
}

func TestRestoreNamesWhatIsWrong(t *testing.T) {
	e, err := engine.New(engine.Config{}, engine.Handler[int]{Send: func(engine.Sent[int]) {}})
	var ofEngine bytes.Buffer
	if err != nil || e.Snapshot(&ofEngine, 0, decimal) != nil {
		t.Fatal(err)
	}
	file := fixture(t)
	restore := func(s *story, file []byte) error { return s.Restore(bytes.NewReader(file), 0, decimal) }
	for _, c := range []struct {
		err   error
		want  string
		isBad bool
	}{
		{restore(newStory(t, fixtureConfig), file[:len(file)-1]), "cut short", true},
		{restore(newStory(t, fixtureConfig), ofEngine.Bytes()), "each other's state", true},
		{e.Restore(bytes.NewReader(file), 0, decimal), "each other's state", true},
		{restore(newStory(t, eventtime.Config{}), file), "Config.MaxAhead", false},
		{restore(newStory(t, fixtureConfig).push("", 1), file), "needs a new sorter", false},
	} {
		if !strings.Contains(fmt.Sprint(c.err), c.want) || errors.Is(c.err, engine.ErrBadSnapshot) != c.isBad {
			t.Errorf("got %v, want %q", c.err, c.want)
		}
	}
}

// Whatever opens, under whatever config, must keep order and hand every message back.
func TestAlteredSnapshotIsRefusedOrSound(t *testing.T) {
	opened := 0
	for seed := range uint64(3000) {
		before, after := newScript(seed/10), newScript(^seed)
		var log recorder
		s := mustNew(before.config, log.handler())
		for range before.IntN(60) {
			_, apply := before.call()
			apply(s)
		}
		var written bytes.Buffer
		if err := s.Snapshot(&written, before.now, decimal); err != nil {
			t.Fatal(err)
		}
		file := written.Bytes()[:written.Len()-crc32.Size]
		file[16+after.IntN(len(file)-16)] += byte(after.IntN(5) - 2)
		file = binary.BigEndian.AppendUint32(file, crc32.Checksum(file, crc32.MakeTable(crc32.Castagnoli)))

		log.take()
		if s = mustNew(after.config, log.handler()); s.Restore(bytes.NewReader(file), after.now, decimal) != nil {
			continue
		}
		opened++
		held := s.Stats().Held
		after.clock, after.step, after.disorder = before.clock, before.step, before.disorder
		for range 60 {
			_, apply := after.call()
			apply(s)
		}
		s.Flush(after.now)
		handedBack := len(log.events)
		sent := slices.DeleteFunc(log.events, func(e event) bool { return e.kind != "send" })
		if handedBack != held+after.pushed || !slices.IsSortedFunc(sent, func(a, b event) int { return byTime(message{at: a.at}, message{at: b.at}) }) {
			t.Fatalf("seed %d: %d of %d came back, as %v", seed, handedBack, held+after.pushed, sent)
		}
	}
	if opened < 500 || opened > 2700 {
		t.Errorf("%d of 3000 opened; want many of each outcome", opened)
	}
}
