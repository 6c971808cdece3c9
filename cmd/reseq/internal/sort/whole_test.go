package sort

import (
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
	"testing/iotest"
	"time"
)

// logLayout is what stands before a time, its layout for package time, and what follows it.
type logLayout struct{ before, time, after string }

var logLayouts = []logLayout{
	{"", time.RFC3339Nano, ""},
	{"", time.RFC3339, ""},
	{"", "20060102T150405Z07", ""},
	{"", "20060102150405", ""},
	{"", "2006-01-02T15:04:05-0700", ""},
	{"", "2006-01-02 15:04:05,000", ""},
	{"", time.DateTime, ","},
	{"", "2006-01-02\t15:04:05", ""},
	{"", "2006-01-02 15:04", ""},
	{"", "2 Jan 2006", ""},
	{"", "2006-01-02 15:04:05.000 MST", ""},
	{"", "2006-01-02 15:04:05.000 -07", ""},
	{"", "2006-01-02 15:04:05.999999999 -0700 MST", ""},
	{"", "2006-01-02 15:04:05.000 -07:00", ""},
	{"", "2006-01-02 15:04:05.0000", "|"},
	{"", "2006-01-02 03:04:05 PM", ""},
	{"", "1/2/2006 3:04:05 PM", ""},
	{"[Nest] 41  - ", "01/02/2006, 3:04:05\u202fpm", ""},
	{"", "02/01/2006 15:04:05", ""},
	{"", "2.1.2006 15:04:05,00", ""},
	{"", "2006年1月2日 15:04:05", ""},
	{"", "2006/01/02 15:04:05", ""},
	{"[GIN] ", "2006/01/02 - 15:04:05", ""},
	{`192.0.2.1 - - [`, "02/Jan/2006:15:04:05 -0700", "]"},
	{`2001:db8:10:12:14::1 - bob [`, "02/Jan/2006:15:04:05 -0700", "]"},
	{"192.0.2.1:33317 [", "02/Jan/2006:15:04:05.000", "]"},
	{"[", "Mon Jan 02 15:04:05.000000 2006", "]"},
	{"", time.UnixDate, ""},
	{"", "Mon Jan 2 15:04:05 2006 -0700", ""},
	{"", "Mon Jan 02 2006 15:04:05 GMT-0700", ""},
	{"", time.RFC1123Z, ""},
	{"", "Monday, January 2, 2006 3:04:05 PM", ""},
	{"[", "02-Jan-2006 15:04:05 MST", "]"},
	{"", "02-Jan-2006 15:04:05.000", ""},
	{"", "Jan 02, 2006 3:04:05 PM", ""},
	{"", "Jan _2, 2006 15:04:05.000000000 MST", ""},
	{"7:M ", "02 Jan 2006 15:04:05.000", ""},
	{"7:M ", "02 Jan 15:04:05.000", ""},
	{"", time.Stamp, ""},
	{"<13>", time.Stamp, ""},
	{"<34>1 ", time.RFC3339Nano, ""},
	{"000019: *", time.StampMilli, ":"},
	{"", "Mon Jan _2 15:04:05.000", ""},
	{"", "I0102 15:04:05.000000", ""},
	{"", "E20060102 15:04:05.000000", ""},
	{"[71:82:", "0102/150405.000000", ":"},
	{"", "01-02 15:04:05.000", ""},
	{"[", "01.02 15:04:05", "]"},
	{"", "060102 150405", ""},
	{"", "060102 15:04:05", ""},
	{"", "06/01/02 15:04:05", ""},
	{"[", "20060102-15:04:05", "]"},
	{"- 1743429909 2025.03.31 R02-M1-N0-C:J12-U11 ", "2006-01-02-15.04.05.000000", ""},
	{"- 1743429909 2025.03.31 dn228 ", "Jan 2 15:04:05", ""},
	{"api.log.1.2031-05-16_13:53:08 ", "2006-01-02 15:04:05.000", ""},
	{"date=", "2006-01-02 time=15:04:05", ""},
	{"I, [", "2006-01-02T15:04:05.000000", ""},
	{`level=info time="`, time.RFC3339Nano, "\""},
	{"h2 ", "2006-01-02T15:04:05.000000Z07", ""},
	{"[WARN ] ", time.DateTime, ""},
	{"web-1  | ", time.RFC3339Nano, ""},
	{"logs/a.log:", time.DateTime, ""},
	{"\x1b[2m", time.RFC3339Nano, ""},
	{"1234567890123456789 ", time.DateTime, ""},
	{"", "15:04:05 02.01.2006", ""},
	{"4101 ", "15:04:05.000000", ""},
	{"[", "3:04:05 PM", "]"},
}

// logFormat writes a line, and says what its time is as far as it shows.
type logFormat struct {
	header    string
	hasTraces bool
	write     func(at time.Time, message string) (line string, shown time.Time)
}

func logFormats() []logFormat {
	exact := func(header string, hasTraces bool, write func(at time.Time, message string) string) logFormat {
		return logFormat{header, hasTraces, func(at time.Time, message string) (string, time.Time) { return write(at, message) + "\n", at }}
	}
	formats := []logFormat{
		exact("", true, func(at time.Time, m string) string { return fmt.Sprint(at.UnixMilli(), " ", m) }),
		exact("", true, func(at time.Time, m string) string { return fmt.Sprint(at.UnixNano(), " ", m) }),
		exact("", true, func(at time.Time, m string) string {
			return fmt.Sprintf("%d.%03d %s", at.Unix(), at.Nanosecond()/1e6, m)
		}),
		exact("", true, func(at time.Time, m string) string {
			return fmt.Sprintf("[%5d.%06d] %s", at.Unix()%86400, at.Nanosecond()/1e3, m)
		}),
		exact("note,ts\n", false, func(at time.Time, m string) string { return fmt.Sprintf("\"%s\n.\",%d", m, at.UnixMilli()) }),
		exact("", false, func(at time.Time, m string) string {
			return fmt.Sprintf(`{"note":"%s","time":"%s"}`, m, at.Format(time.RFC3339Nano))
		}),
	}
	for _, l := range logLayouts {
		formats = append(formats, logFormat{hasTraces: true, write: func(at time.Time, message string) (string, time.Time) {
			text := at.Format(l.time)
			shown, _ := time.Parse(l.time, text)
			return l.before + text + l.after + " " + message + "\n", shown
		}})
	}
	return formats
}

// generateLogs returns files in which the lines are in order, nearly so or shuffled, and all their lines in order.
func generateLogs(random *rand.Rand, format logFormat) (contents []string, inOrder string) {
	type entry struct {
		text string
		at   time.Time
	}
	var all []entry
	for file := range 1 + random.IntN(4) {
		var content strings.Builder
		content.WriteString(format.header)
		disorder := []int{1, 10, 2000}[random.IntN(3)]
		for i := range 20 + random.IntN(200) {
			at := time.Date(2025, time.March, 31, 12, 50, 0, 0, time.UTC).Add(time.Duration(i/2+random.IntN(disorder)) * 750 * time.Millisecond)
			var e entry
			e.text, e.at = format.write(at, fmt.Sprintf("line_%d_of_%d", i, file))
			if format.hasTraces && random.IntN(10) == 0 {
				e.text += "java.io.IOException: caf\xe9\r\n" + strings.Repeat("\tat a.B.c(B.java:7)\n", 1+random.IntN(30)) + "\n"
			}
			content.WriteString(e.text)
			all = append(all, e)
		}
		contents = append(contents, content.String())
	}
	slices.SortStableFunc(all, func(a, b entry) int { return a.at.Compare(b.at) })
	var sorted strings.Builder
	for _, e := range all {
		sorted.WriteString(e.text)
	}
	return contents, format.header + sorted.String()
}

// onDisk puts the content into a file.
func onDisk(t *testing.T, in Input, content string) Input {
	path := filepath.Join(t.TempDir(), "a.log")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	in.Open = func() (io.ReadCloser, error) { return os.Open(path) }
	return in
}

// piped can be read only once.
func piped(in Input, content io.Reader) Input {
	in.IsLive, in.Open = true, func() (io.ReadCloser, error) { return io.NopCloser(content), nil }
	return in
}

func sortWithin(budget int, options Options, inputs []Input) (string, error) {
	var output strings.Builder
	w := &whole{options: options, budget: budget, out: &output, note: func(string) {}}
	err := w.run(context.Background(), inputs)
	return output.String(), err
}

func TestWholeAgainstAStableSortInEveryLayout(t *testing.T) {
	for index, format := range logFormats() {
		for seed, budget := range []int{3000, 20_000, wholeBudget} {
			if testing.Short() && seed != index%2 {
				continue
			}
			random := rand.New(rand.NewPCG(uint64(seed), uint64(index)))
			contents, want := generateLogs(random, format)
			inputs := files(contents...)
			for i, content := range contents {
				switch random.IntN(4) {
				case 0:
					inputs[i] = piped(inputs[i], strings.NewReader(content))
				case 1:
					inputs[i] = onDisk(t, inputs[i], zipped(content))
				default:
					inputs[i] = onDisk(t, inputs[i], content)
				}
			}
			if got, err := sortWithin(budget, Options{}, inputs); got != want || err != nil {
				t.Errorf("with a budget of %d, the order of %.70q is wrong, or: %v", budget, want, err)
			}
		}
	}
}

func TestWholeInputs(t *testing.T) {
	const a, b, c = "2025-03-31 14:05:01 a\n", "2025-03-31 14:05:02 b\n", "2025-03-31 14:05:03 c\n"
	failing := piped(Input{Name: "pipe"}, io.MultiReader(strings.NewReader(strings.Repeat(b, 5000)+a), iotest.ErrReader(errors.New("it broke"))))
	for name, test := range map[string]struct {
		inputs    []Input
		label     bool
		want, err string
	}{
		"nothing":          {inputs: files("", "\n"), want: "\n"},
		"no last ending":   {inputs: files(c+strings.TrimSpace(a), b), want: a + b + c},
		"amid a trace":     {inputs: files("\tat x\n"+c, "\tat x\n"+a), want: "\tat x\n\tat x\n" + a + c},
		"no time at first": {inputs: files("ts,v\n,none\n1743429909,b\n", "ts,v\n,none\n1743429908,a\n"), want: "ts,v\n,none\n,none\n1743429908,a\n1743429909,b\n"},
		"titles":           {inputs: files("# t\nts,v\n1743429909,b\n", "# t\nts,v\n1743429908,a\n"), want: "# t\nts,v\n1743429908,a\n1743429909,b\n"},
		"mostly no time":   {inputs: files(a, strings.Repeat(b, 3000)+strings.Repeat("words\n", 4000)), err: "most lines have no time"},
		"unreadable time":  {inputs: files(c + "2025-02-31 14:05:00 x\n" + a + b), want: a + b + c + "2025-02-31 14:05:00 x\n", err: "1 line could not be read"},
		"a failure midway": {inputs: append(files(c), failing), want: a + strings.Repeat(b, 5000) + c, err: "it broke"},
		"the output of tail": {
			inputs: files("==> x <==\n" + a + "\n==> y <==\n" + c + "\n==> x <==\n\tat x\n" + b),
			want:   "==> x <==\n" + a + "\tat x\n" + b + "\n==> y <==\n" + c,
		},
		"labels": {
			inputs: files("==> x <==\n" + b + "\tat x\n\n==> y <==\n\tat y\n" + a), label: true,
			want: "y\t\tat y\ny\t" + a + "x\t" + b + "x\t\tat x\n",
		},
	} {
		got, err := sortWithin(1000, Options{Label: test.label}, test.inputs)
		if said := cmp.Or(err, errors.New("")).Error(); got != test.want || (err == nil) != (test.err == "") || !strings.Contains(said, test.err) {
			t.Errorf("%s: got %.200q and %v, want %.200q", name, got, err, test.want)
		}
	}
}

func TestOneProgramMayFillItsPipesInTurn(t *testing.T) {
	text := strings.Repeat("2025-03-31 14:05:01 a\n", 20_000)
	first, firstSink := io.Pipe()
	second, secondSink := io.Pipe()
	go func() {
		for _, sink := range []*io.PipeWriter{secondSink, firstSink} {
			_, err := io.WriteString(sink, text)
			sink.CloseWithError(err)
		}
	}()
	if got, err := sortWithin(1<<16, Options{}, []Input{piped(Input{}, first), piped(Input{}, second)}); got != text+text || err != nil {
		t.Errorf("got %d bytes, and: %v", len(got), err)
	}
}

func TestTemporaryFilesAreNeededOnlyBeyondTheBudget(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "missing")
	t.Setenv("TMPDIR", folder)
	t.Setenv("TMP", folder)
	text := strings.Repeat("2025-03-31 14:05:01 a\n", 20_000)
	for _, isPipe := range []bool{false, true} {
		for _, budget := range []int{1000, wholeBudget} {
			inputs := files(text)
			if isPipe {
				inputs[0] = piped(inputs[0], strings.NewReader(text))
			}
			got, err := sortWithin(budget, Options{}, inputs)
			isRefused := got == "" && err != nil && strings.Contains(err.Error(), folder)
			if isRefused != (budget < len(text)) || !isRefused && got != text {
				t.Errorf("with a budget of %d: got %d bytes, and: %v", budget, len(got), err)
			}
		}
	}
}
