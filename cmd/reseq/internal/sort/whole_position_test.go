package sort

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/reseq/reseq/trace"
)

// sent is a row of a generated stream, which knows where it belongs.
type sent struct {
	key, numbering, pos int
	text                string
}

// sortedInMemory sorts each key's rows stably, and puts them back where that key's rows stood.
func sortedInMemory(rows []sent, unique bool) string {
	ofKeys := map[int][]sent{}
	for _, r := range rows {
		ofKeys[r.key] = append(ofKeys[r.key], r)
	}
	for _, ofKey := range ofKeys {
		slices.SortStableFunc(ofKey, func(a, b sent) int { return cmp.Or(a.numbering-b.numbering, a.pos-b.pos) })
	}
	var output strings.Builder
	written := map[sent]bool{}
	for _, slot := range rows {
		r := ofKeys[slot.key][0]
		ofKeys[slot.key] = ofKeys[slot.key][1:]
		place := sent{key: r.key, numbering: r.numbering, pos: r.pos}
		if unique && written[place] {
			_, r.text, _ = strings.Cut(r.text, "\n") // a comment below it stays
		}
		written[place] = true
		output.WriteString(r.text)
	}
	return output.String()
}

// shape is what a generated stream does.
type shape struct {
	keys, numberings  int
	first, wrap       int
	hasEpochs         bool
	jitter            int // how many rows one may be late
	hasLossAndRepeats bool
}

const generatedHeader = "key,epoch,seq,note\n"

func (s shape) generate(random *rand.Rand, feed string) (rows []sent) {
	const length = 700
	for numbering := range s.numberings {
		type delayed struct {
			sent
			arrival int
		}
		var run []delayed
		for i := range length * s.keys {
			r := sent{key: i % s.keys, numbering: numbering, pos: s.first + i/s.keys}
			copies := 1
			if isInside := i > 20*s.keys && i < (length-20)*s.keys; s.hasLossAndRepeats && isInside {
				copies = []int{0, 2, 1}[min(random.IntN(30), 2)]
			}
			for c := range copies {
				shown, epoch := r.pos, 0
				if s.wrap != 0 {
					shown %= 1 << s.wrap
				}
				if s.hasEpochs {
					epoch = numbering
				}
				r.text = fmt.Sprintf("k%d,e%d,%d,%s%d.%d.%d\n", r.key, epoch, shown, feed, numbering, i, c)
				if random.IntN(50) == 0 && i > s.jitter {
					r.text += "# a comment\n"
				}
				run = append(run, delayed{r, i + random.IntN(s.jitter+1)})
			}
		}
		slices.SortStableFunc(run, func(a, b delayed) int { return a.arrival - b.arrival })
		for _, d := range run {
			rows = append(rows, d.sent)
		}
	}
	return rows
}

func tableOf(rows []sent) string {
	var table strings.Builder
	table.WriteString(generatedHeader)
	for _, r := range rows {
		table.WriteString(r.text)
	}
	return table.String()
}

// sortedIn is sorted with a budget of memory.
func sortedIn(t *testing.T, budget int, options Options, inputs []Input) (output, said string) {
	var out strings.Builder
	w := &whole{options: options, budget: budget, out: &out, note: func(note string) { said += note + "\n" }}
	if err := w.run(t.Context(), inputs); err != nil {
		said += "error: " + err.Error()
	}
	return out.String(), said
}

func TestByPositionAgainstASortInMemory(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		s := shape{keys: 1 + 2*random.IntN(2), numberings: 1, first: 1, jitter: 6 * random.IntN(2), hasLossAndRepeats: random.IntN(2) == 0}
		switch seed % 5 {
		case 0:
			s.jitter = 1 << 30
		case 1:
			s.numberings = 3
		case 2:
			s.numberings, s.hasEpochs = 3, true
		case 3:
			s.first, s.wrap = 1<<16-300, 16
		case 4:
			s.first, s.wrap = 100, 8
		}
		rows := s.generate(random, "a")
		tables := []string{tableOf(rows)}
		switch layout := seed / 5 % 3; layout {
		case 1: // parts, named in any order if their positions show which follows which
			tables = []string{tableOf(rows[:len(rows)*3/7]), tableOf(rows[len(rows)*3/7:])}
			if !s.hasLossAndRepeats && s.keys == 1 && s.jitter == 0 {
				slices.Reverse(tables)
			}
		case 2: // feeds
			second := s.generate(random, "b")
			rows, tables = append(rows, second...), append(tables, tableOf(second))
		}
		options := Options{Reading: trace.Options{By: trace.ByPosition}, Unique: random.IntN(2) == 0}
		if s.hasEpochs {
			options.Reading.Epoch = "epoch"
		}
		got, said := sortedIn(t, []int{64 << 10, wholeBudget}[random.IntN(2)], options, files(tables...))
		if got != generatedHeader+sortedInMemory(rows, options.Unique) {
			t.Errorf("seed %d, %+v, %d inputs: the output differs\n%s", seed, s, len(tables), said)
		}
	}
}

// counting returns rows with the positions of the ranges, each given by its first and its last.
func counting(ranges ...int) (text string) {
	for r := range slices.Chunk(ranges, 2) {
		for pos := r[0]; pos <= r[1]; pos++ {
			text += fmt.Sprintln(pos)
		}
	}
	return text
}

func TestAFeedThatJoinsLater(t *testing.T) {
	for name, position := range map[string]func(i int) int{
		"after a restart":   func(i int) int { return i%1000 + 1 },
		"some rounds later": func(i int) int { return i % 512 },
	} {
		early, late := "seq,arrival_ms\n", "seq,arrival_ms\n"
		for i := range 3000 {
			early += fmt.Sprintf("%d,%d\n", position(i), 10*i)
			if i >= 1400 {
				late += fmt.Sprintf("%d,%d\n", position(i), 10*i+25)
			}
		}
		if got, said := sorted(t, Options{Unique: true}, files(late, early)); got != early {
			t.Errorf("%s: the output is not the earlier feed\n%s", name, said)
		}
	}
}

func TestWholeByPosition(t *testing.T) {
	reading := func(r trace.Options) Options { return Options{Reading: r} }
	unique := func(o Options) Options { o.Unique = true; return o }
	for name, c := range map[string]struct {
		options            Options
		files              []string
		want, said, events string
	}{
		"repeats": {files: []string{"seq,v\n2,a\n1,b\n2,c\n5,d\n"}, want: "seq,v\n1,b\n2,a\n2,c\n5,d\n", said: "1 repeat kept; 2 positions skipped"},
		"events": {
			options: unique(Options{}.with("first", 0)), files: []string{"seq,v\n2,a\n1,b\n2,c\n5,d\n"}, want: "seq,v\n1,b\n2,a\n5,d\n", said: "1 of them unlike",
			events: "skip,flush,,,,0,1,\ndrop,duplicate,a,4,,2,1,\"2,c\"\nskip,flush,,,,3,2,\n",
		},
		"an outlier": {files: []string{"seq\n" + counting(1, 50, 9999, 9999, 51, 99)}, want: "seq\n" + counting(1, 99, 9999, 9999), said: "outlier"},
		"an outlier is no first copy": {
			options: unique(Options{}), files: []string{"seq\n" + counting(1, 50, 900, 900, 51, 999)}, want: "seq\n" + counting(1, 900, 900, 999),
		},
		"a doubt": {files: []string{"seq\n" + counting(1, 900, 500, 600)}, said: "--max-back"},
		"a doubt that is settled": {
			options: Options{}.with("max-back", 100), files: []string{"seq\n" + counting(1, 900, 500, 600)}, want: "seq\n" + counting(1, 900, 500, 600), said: "1 restart",
		},
		"a pause shows a restart": {
			files: []string{"seq,arrival_ms\n1,1\n2,2\n3,3\n4,4\n5,5\n1,9001\n2,9002\n3,9003\n"}, want: "seq,arrival_ms\n1,1\n2,2\n3,3\n4,4\n5,5\n1,9001\n2,9002\n3,9003\n",
		},
		"a restart between parts": {
			files: []string{"seq,arrival_ms\n1,9001\n2,9002\n3,9003\n", "seq,arrival_ms\n1,1\n2,2\n3,3\n4,4\n5,5\n"}, want: "seq,arrival_ms\n1,1\n2,2\n3,3\n4,4\n5,5\n1,9001\n2,9002\n3,9003\n",
		},
		"a wrap between parts": {files: []string{"seq\n" + counting(0, 40), "seq\n" + counting(65500, 65535)}, want: "seq\n" + counting(65500, 65535, 0, 40)},
		"feeds of other epochs": {
			options: unique(reading(trace.Options{Columns: trace.Columns{Epoch: "run"}})), files: []string{"seq,run\n1,y\n1,z\n", "seq,run\n7,x\n1,y\n"}, want: "seq,run\n7,x\n1,y\n1,z\n",
		},
		"no restart":    {options: Options{}.with("max-back", "unlimited"), files: []string{"seq\n" + counting(500, 999, 1, 499)}, want: "seq\n" + counting(1, 999)},
		"a bad arrival": {files: []string{"seq,time\n2,soon\n1,\"1,000\"\n"}, want: "seq,time\n1,\"1,000\"\n2,soon\n"},
		"ranges": {
			options: unique(reading(trace.Options{Columns: trace.Columns{Count: "n"}})), files: []string{"seq,n\n4,2\n9,0\n4,0\n1,3\n2,1\n"},
			want: "seq,n\n1,3\n4,0\n4,2\n9,0\n", said: "3 positions skipped",
		},
		"statuses": {
			options: reading(trace.Options{Statuses: []string{"paid", "sent"}}), files: []string{"key,status\nx,sent\ny,paid\nx,paid\n"}, want: "key,status\nx,paid\ny,paid\nx,sent\n",
		},
		"a counter that keys share": {files: []string{"key,seq\nx,1\ny,2\nx,3\ny,5\n", "key,seq\nx,4\n"}, want: "key,seq\nx,1\ny,2\nx,3\nx,4\ny,5\n"},
	} {
		var events strings.Builder
		c.options.Events = &events
		got, said := sorted(t, c.options, files(c.files...))
		_, gotEvents, _ := strings.Cut(events.String(), "\n")
		if got != cmp.Or(c.want, got) || gotEvents != cmp.Or(c.events, gotEvents) || !strings.Contains(said, c.said) || strings.Contains(said, "error") {
			t.Errorf("%s: got %q, want %q\n%s%s", name, got, c.want, said, gotEvents)
		}
	}
}

func TestHugeRowsTakeLittleMemory(t *testing.T) {
	for name, c := range map[string]struct{ file, said string }{
		"15 million commas": {"seq,v\n2,b\n1" + strings.Repeat(",", 15_000_000) + "\n", "2 lines"},
		"an unclosed quote": {"seq,v\n1,a\n2,\"b\n" + strings.Repeat("3\n", 9_000_000), "error"},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, said := sorted(t, Options{}, files(c.file))
		runtime.ReadMemStats(&after)
		if allocated := (after.TotalAlloc - before.TotalAlloc) >> 20; allocated > 500 || !strings.Contains(said, c.said) {
			t.Errorf("%s: %d MiB were allocated in all\n%.300s", name, allocated, said)
		}
	}
}
