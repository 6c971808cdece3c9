package spill

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

type record struct {
	key  [3]uint64
	tag  uint32
	data string
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func filled(t *testing.T, words, budget int, records []record) *Sorter {
	s := New(words, budget)
	t.Cleanup(s.Close)
	addAll(t, s, records)
	return s
}

func addAll(t *testing.T, s *Sorter, records []record) {
	for _, r := range records {
		must(t, s.Add(r.key[:s.words], r.tag, r.data))
	}
}

func merged(sorters ...*Sorter) (records []record, err error) {
	err = Merge(context.Background(), func(key []uint64, tag uint32, data []byte) error {
		r := record{tag: tag, data: string(data)}
		copy(r.key[:], key)
		records = append(records, r)
		return nil
	}, sorters...)
	return records, err
}

func counted(count int) (records []record) {
	for i := range count {
		records = append(records, record{key: [3]uint64{uint64(i)}, data: fmt.Sprintf("%099d\n", i)})
	}
	return records
}

func TestAgainstAStableSort(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		words, budget := 1+random.IntN(3), 1<<(7+random.IntN(15))
		spread, slope := uint64(1)<<random.IntN(64), random.Uint64N(3)
		if seed%4 == 0 {
			spread = 1
		}
		var all []record
		var sorters []*Sorter
		for range 1 + random.IntN(3) {
			records := make([]record, random.IntN(1500))
			for i := range records {
				r := &records[i]
				for word := range words {
					r.key[word] = Signed(-500) + uint64(i/3)*slope + random.Uint64N(spread)
				}
				r.tag, r.data = random.Uint32(), strings.Repeat(string(rune('a'+i%26)), random.IntN(200))
				if random.IntN(400) == 0 { // about as long as a block
					r.data = strings.Repeat("x", blockBytes-40+random.IntN(80))
				}
			}
			all, sorters = append(all, records...), append(sorters, filled(t, words, budget, records))
		}
		slices.SortStableFunc(all, func(a, b record) int { return slices.Compare(a.key[:], b.key[:]) })
		for range 2 {
			if got, err := merged(sorters...); err != nil || !slices.Equal(got, all) {
				t.Fatalf("seed %d: the order differs, or: %v", seed, err)
			}
		}
	}
}

func TestFewRunsAreReadAtOnce(t *testing.T) {
	records := counted(4 * mostRuns)
	slices.Reverse(records)
	s := filled(t, 1, 300, records)
	must(t, s.wait())
	before := len(s.runs)
	_, err := merged(s)
	if err != nil || before <= mostRuns || len(s.runs) > mostRuns {
		t.Errorf("%d runs became %d: %v", before, len(s.runs), err)
	}
}

func TestAnOriginalThatChanges(t *testing.T) {
	records := counted(20_000)
	var content []byte
	for _, r := range records {
		content = append(content, r.data...)
	}
	for name, c := range map[string]struct {
		before, after []byte
		isCopied      bool
		fails         bool
	}{
		"the same":    {before: content, after: content},
		"appended to": {before: content, after: append(slices.Clone(content), "more\n"...)},
		"cut":         {before: content, after: content[:len(content)/2], fails: true},
		"overwritten": {before: content, after: bytes.Replace(content, []byte("012345\n"), []byte("012346\n"), 1), fails: true},
		"never alike": {before: content[1:], isCopied: true},
	} {
		path := filepath.Join(t.TempDir(), "a.log")
		must(t, os.WriteFile(path, c.before, 0o600))
		s := filled(t, 1, 1<<18, nil)
		s.Expect("a.log", func() (io.ReadCloser, error) { return os.Open(path) })
		addAll(t, s, records)
		must(t, s.wait())
		if isCopied := s.file.Size() > int64(len(content)/4); isCopied != c.isCopied {
			t.Errorf("%s: the temporary file has %d bytes for %d", name, s.file.Size(), len(content))
		}
		must(t, os.WriteFile(path, c.after, 0o600))
		got, err := merged(s)
		if !slices.Equal(got, records[:len(got)]) || (len(got) < len(records)) != c.fails {
			t.Errorf("%s: the %d records are wrong", name, len(got))
		}
		if said := cmp.Or(err, errors.New("")).Error(); strings.HasPrefix(said, "a.log was cut or overwritten") != c.fails {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestFewOriginalsStayOpen(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.log")
	must(t, os.WriteFile(path, nil, 0o600))
	s, opened := filled(t, 1, 1000, nil), 0
	for range 3 * mostOriginals {
		s.Expect("a.log", func() (io.ReadCloser, error) { opened++; return os.Open(path) })
		addAll(t, s, counted(20))
	}
	if must(t, s.wait()); opened != mostOriginals {
		t.Errorf("%d were opened", opened)
	}
}
