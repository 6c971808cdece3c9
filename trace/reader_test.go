package trace

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"
)

var written = time.Date(2025, time.April, 2, 0, 0, 0, 0, time.UTC)

func readLines(r io.Reader, options Options) (s *Reader, lines []Row, err error) {
	options.Written, options.OrderOnly = written, true
	s, err = Open(r, options)
	for err == nil {
		var l Row
		if err = s.Next(&l); err == nil {
			lines = append(lines, l)
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return s, lines, err
}

func TestTimesAtTheStartOfALine(t *testing.T) {
	want := time.Date(2025, time.March, 5, 14, 5, 9, 250e6, time.UTC)
	for _, start := range []string{
		"2025-03-05T14:05:09.25Z", "2025-03-05T16:05:09.250+02:00", "2025-03-05 08:35:09.250 -0530", "2025-03-05 15:05:09.250+01",
		"2025-03-05 14:05:09,250", "2025/03/05 14:05:09.250000", "5.3.2025 14:05:09.25", "[2025-03-05 14:05:09.250]",
		"2025-03-05T14:05:09.2500000001Z", "Mar  5 14:05:09.250 host", "<13>Mar 05 14:05:09.25", "<34>1 2025-03-05T14:05:09.25Z",
		"I0305 14:05:09.250000   17 main.go:3]", "E20250305 14:05:09.250000", "[Wed Mar 05 14:05:09.250000 2025]",
		"[05/Mar/2025:15:05:09.25 +0100]", "05-Mar-2025 14:05:09.250", `time="2025-03-05T14:05:09.25Z"`, "ts=2025-03-05T14:05:09.25Z",
		"1741183509.25", "1741183509250", "[1741183509.250000]", "1741183509250000:", "\ufeff1741183509250000000",
	} {
		_, lines, err := readLines(strings.NewReader(start+" failed\n\tat main\n404 not found\n"+start+"\n"), Options{})
		if err != nil || len(lines) != 4 || lines[1].Kind == Ordered || lines[2].Kind == Ordered || int64(lines[0].Origin) != want.UnixNano() || lines[3].Origin != lines[0].Origin {
			t.Errorf("%s: got %+v, %v", start, lines, err)
		}
	}
}

func TestTimesGoOnOverMidnightAndNewYear(t *testing.T) {
	for _, log := range []string{"Dec 31 23:59:59 a\nJan  1 00:00:01 b\nDec 31 23:59:58 c", "23:59:59 a\n00:00:01 b\n23:59:58 c", "-1 a\n  1 b\n-2 c"} {
		_, lines, err := readLines(strings.NewReader(log), Options{TimeUnit: "s"})
		if err != nil || lines[1].Origin.Sub(lines[0].Origin) != 2*time.Second || lines[2].Origin.Sub(lines[0].Origin) != -time.Second {
			t.Errorf("%q: got %+v, %v", log, lines, err)
		}
	}
}

type stalled struct{ t *testing.T }

func (s stalled) Read([]byte) (int, error) {
	s.t.Error("it waits for more than the first row")
	return 0, io.EOF
}

func TestALiveStreamGivesItsFirstRowAtOnce(t *testing.T) {
	for _, start := range []string{
		"seq,note\n1,a\n", "Run 7, time\n\nid;ts;n\n1;1741183509;2\n", "seq,note\n1,\"a\nb\"\n", `{"seq":1}` + "\n", "[\n {\n \"ts\": 5\n }\n",
		"% waiting\n" + `{"payload":null}` + "\n" + `{"payload":"{\"seq\":1}"}` + "\n", "Mar  5 14:05:09 a\n", "17 a\n", zipped("seq\n1\n"),
	} {
		s, err := Open(io.MultiReader(iotest.OneByteReader(strings.NewReader(start)), stalled{t}), Options{IsLive: true, OrderOnly: true, Written: written})
		var l Row
		for err == nil && l.Kind != Ordered {
			err = s.Next(&l)
		}
		if err != nil {
			t.Errorf("%q: %v", start, err)
		}
	}
}

func TestTheFormatIsFound(t *testing.T) {
	for file, want := range map[string]string{
		"2025-03-05 14:05:09 export\nseq,a\n1,2\n":                `position from "seq"`,
		"3 workers\n2025-03-05 14:05:09 a\n":                      "time from the start of each line",
		"2025-03-05 14:05:09 got\n{\"seq\":1}\n":                  "time from the start of each line",
		"2025-03-05 14:05:09 a,time,b\n2025-03-05 14:05:10 a,b\n": "time from the start of each line",
		"arrival_ms,event_time,source\n1,1741183509,a\n":          `event time from "event_time" in s since 1970, by its size`,
		`{"@timestamp":"2025-03-05T14:05:09Z"}`:                   `event time from "@timestamp" as dates`,
		"key,seq\na,1\nb,1\na,2\n":                                `position from "seq", key from "key"`,
		"key,seq\na,1\nb,2\na,3\nb,4\n":                           `position from "seq"`,
		"n,note\n7,a\n":                                           "time from the start of each line as numbers with no unit",
		"Dec  5 14:05:09 a\n":                                     "time from the start of each line, taking the year for 2024",
	} {
		if s, _, err := readLines(strings.NewReader(file), Options{}); err != nil {
			t.Errorf("%q: %v", file, err)
		} else if s.Layout().Columns != want {
			t.Errorf("%q: got %s", file, s.Layout().Columns)
		}
	}
}

func TestTimesAreToldFromPositions(t *testing.T) {
	const since1970 = 1_741_183_509_000_000_000
	holdsTimes := func(name string, perSecond int, position func(row int, at int64) int64) bool {
		random, at, file := rand.New(rand.NewPCG(1, 2)), int64(since1970), name+",arrival_ns\n"
		for row := range 300 {
			at += int64(random.ExpFloat64() * 1e9 / float64(perSecond))
			file += fmt.Sprintf("%d,%d\n", position(row, at), at+2e6)
		}
		got, err := Read(strings.NewReader(file), Options{Columns: Columns{Position: name}})
		if err != nil {
			t.Fatal(err)
		}
		return strings.Contains(strings.Join(got.Notes, "\n"), "use --time")
	}
	for _, unit := range []int64{1, 1e3, 1e6, 1e9} {
		for _, perSecond := range []int{1, 50, 1000, 20_000} {
			for _, name := range []string{"created_at", "n"} {
				if !holdsTimes(name, perSecond, func(_ int, at int64) int64 { return at / unit }) {
					t.Errorf("no times found in %s in units of %d ns, at %d a second", name, unit, perSecond)
				}
			}
			for kind, count := range map[string]func(row int) int{
				"plain": func(row int) int { return row }, "lossy": func(row int) int { return row + row/4 }, "doubled": func(row int) int { return row / 2 },
			} {
				if holdsTimes("n", perSecond, func(row int, _ int64) int64 { return since1970/unit + int64(count(row)) }) {
					t.Errorf("times found in a %s counter from a clock in units of %d ns, at %d a second", kind, unit, perSecond)
				}
			}
		}
	}
	if !holdsTimes("n", 50, func(_ int, at int64) int64 { return (at - since1970) / 1e6 }) {
		t.Error("no times found in milliseconds since the start")
	}
	if _, err := Read(strings.NewReader("seq,ts_ms\n2025-03-05 14:05:09,1"), Options{}); err == nil || !strings.Contains(err.Error(), "--time") {
		t.Errorf("dates: got %v", err)
	}
}

func FuzzStream(f *testing.F) {
	for _, file := range []string{"t\nseq,key\n1,\"a\nb\"\n#\n2,c", `{"ts":1}` + "\nx\n{\"ts\":", "[{\"seq\":1},\n{}]", "I0305 14:05:09 a\n b", "1 a\n2.5\n", "\n"} {
		f.Add(file, false)
		f.Add(file, true)
	}
	f.Fuzz(func(t *testing.T, file string, isLive bool) {
		_, lines, err := readLines(iotest.HalfReader(strings.NewReader(file)), Options{IsLive: isLive})
		if err != nil && strings.ContainsAny(err.Error(), "\n\x1b") {
			t.Errorf("the error is not one plain line: %q", err)
		}
		if slices.ContainsFunc(lines, func(l Row) bool { return l.Text == "" }) {
			t.Error("a line is empty")
		}
	})
}
