package sort

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/reseq/reseq/internal/setting"
	"github.com/reseq/reseq/internal/testsize"
	"github.com/reseq/reseq/trace"
)

// with returns the options with one more setting, as its flag gives it.
func (o Options) with(flag string, value any) Options {
	given := setting.Given{}
	maps.Copy(given, o.Given)
	given[flag] = fmt.Sprint(value)
	o.Given = given
	if err := given.Apply(&o.Settings); err != nil {
		panic(err)
	}
	return o
}

var streaming = Options{}.with("max-wait", time.Second)

func files(contents ...string) (inputs []Input) {
	for i, content := range contents {
		inputs = append(inputs, Input{Name: string(rune('a' + i)), Open: func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(content)), nil }})
	}
	return inputs
}

// sorted returns the output, and the notes with any error.
func sorted(t *testing.T, options Options, inputs []Input) (output, said string) {
	var w strings.Builder
	if err := Run(t.Context(), inputs, options, &w, func(note string) { said += note + "\n" }); err != nil {
		said += "error: " + err.Error()
	}
	return w.String(), said
}

func zipped(text string) string {
	var file bytes.Buffer
	w := gzip.NewWriter(&file)
	_, _ = io.WriteString(w, text) // a buffer takes everything
	_ = w.Close()
	return file.String()
}

func TestAgainstAStableSort(t *testing.T) {
	type entry struct {
		at   int
		text string
	}
	for seed := range testsize.Sample(uint64(120)) {
		random := rand.New(rand.NewPCG(seed, 0))
		jitter, perTime := []int{0, 3, 40}[seed%3], 1+random.IntN(8)
		var all []entry
		contents := make([]string, 1+random.IntN(4))
		for file := range contents {
			var content strings.Builder
			for i, start := 0, random.IntN(2)*random.IntN(500); i < 1200; i++ {
				e := entry{at: start + i/perTime + random.IntN(jitter+1)}
				e.text = fmt.Sprintf("%d file %d line %d\n", 1700000000000+e.at, file, i)
				for random.IntN(8) == 0 {
					e.text += "\tat " + strings.Repeat("x", random.IntN(300)) + "\n"
				}
				all = append(all, e)
				content.WriteString(e.text)
			}
			contents[file] = content.String()
		}
		slices.SortStableFunc(all, func(a, b entry) int { return cmp.Compare(a.at, b.at) })
		var want strings.Builder
		for _, e := range all {
			want.WriteString(e.text)
		}
		check := func(options Options, inputs []Input) (said string) {
			got, said := sorted(t, options, inputs)
			if got != want.String() {
				t.Fatalf("seed %d, %+v: the output differs\n%s", seed, options, said)
			}
			return said
		}
		_, advice, _ := strings.Cut(check(streaming.with("capacity", 3000), files(contents...)), "--lateness ")
		enough, err := time.ParseDuration(strings.Fields(advice)[0])
		if err != nil || enough > time.Duration(jitter)*time.Millisecond {
			t.Fatalf("seed %d: the advice is %s", seed, advice)
		}
		check(Options{}.with("lateness", enough), files(contents...))

		// Pipes may order ties otherwise, but make no line late.
		mixed := files(contents...)
		for i := range mixed {
			mixed[i].IsLive = random.IntN(3) > 0
		}
		got, said := sorted(t, Options{}.with("lateness", time.Duration(jitter)*time.Millisecond).with("max-wait", 0).with("capacity", 6000), mixed)
		inAnyOrder := func(text string) []string { return slices.Sorted(strings.Lines(text)) }
		if !slices.Equal(inAnyOrder(got), inAnyOrder(want.String())) || !strings.Contains(said, ": 0 late") {
			t.Fatalf("seed %d: with pipes, %d bytes of %d\n%s", seed, len(got), want.Len(), said)
		}
	}
}

func TestFiles(t *testing.T) {
	inSeconds := trace.Options{TimeUnit: "s"}
	const tailed = "==> x <==\n1 a\n3 c\n\n==> y <==\n2 b\n\n\n==> x <==\n of c\n"
	for name, tc := range map[string]struct {
		files      []string
		options    Options
		want, said string
	}{
		"no last newline": {files: []string{"2 b\r\n1 a"}, want: "1 a\r\n2 b\r\n", said: "2 lines: 0 late; --lateness 1ms --time-unit ms would"},
		"empty":           {files: []string{"", "\n", "2\n1\n"}, want: "\n1\n2\n"},
		"bom and gzip":    {files: []string{zipped("\ufeffts,x\n3,\xff\n"), "ts,x\n2,b\n"}, want: "ts,x\n2,b\n3,\xff\n"},
		"titles":          {files: []string{"# A\nseq,x\n2,a\nseq,x\n4,a\n", "# B\n\"seq\", x\r\n1,b\n", "# A\nseq,x\n"}, want: "# A\n# B\nseq,x\n1,b\n2,a\n4,a\n"},
		"equal starts":    {files: []string{"\tat x\n2 a\n", "\tat x\n1 b\n"}, want: "\tat x\n\tat x\n1 b\n2 a\n"},
		"framed header":   {files: []string{"#\nseq,x\n#\n1,a\n"}, want: "#\nseq,x\n#\n1,a\n"},
		"no time yet":     {files: []string{"ts,v\n,none\n1743429909,b\n", "ts,v\n,none\n1743429908,a\n"}, want: "ts,v\n,none\n,none\n1743429908,a\n1743429909,b\n"},
		"latin-1 and cr":  {files: []string{"key,seq\rm\xfcller,1\rm\xf6ller,1\r"}, want: "key,seq\nm\xfcller,1\nm\xf6ller,1\n", said: "0 repeats"},
		"only a header":   {files: []string{"seq,x"}, want: "seq,x\n"},
		"markdown":        {files: []string{"|seq|\n|-|\n|2|\n", "|seq|\n|-|\n|1|\n"}, want: "|seq|\n|-|\n|1|\n|2|\n"},
		"quoted lines":    {files: []string{"seq,x\n2,\"a\n\nb\"\n# note\n1,\"\"\"\"\n"}, want: "seq,x\n1,\"\"\"\"\n2,\"a\n\nb\"\n# note\n"},
		"json and a panic": {
			files: []string{`{"ts":2} ` + "\npanic: x\n[1]\n{\"a\":1}\n" + `{"ts":1}`}, want: `{"ts":1}` + "\n" + `{"ts":2} ` + "\npanic: x\n[1]\n{\"a\":1}\n",
			said: "2 lines and 3 that stayed with them",
		},
		"array":        {files: []string{`[{"seq":2},{"seq":1}]`}, want: `{"seq":1}` + "\n" + `{"seq":2}` + "\n"},
		"json and log": {files: []string{`{"ts":1741183510}`, "2025-03-05 14:05:09 a\n"}, want: "2025-03-05 14:05:09 a\n" + `{"ts":1741183510}` + "\n"},

		"late":    {[]string{"5\n7\n2\n x\n8\n"}, Options{Reading: inSeconds}.with("lateness", "1s"), "5\n2\n x\n7\n8\n", "1 late, written out of order; --lateness 5s would"},
		"dropped": {[]string{"5\n7\n2\n x\n8\n"}, Options{Reading: inSeconds, DropsLate: true}.with("lateness", "1s"), "5\n7\n8\n", "1 late, dropped with 1 line that followed;"},
		"full":    {[]string{"3\n4\n1\n"}, Options{}.with("capacity", 1), "3\n1\n4\n", "with a larger --capacity"},
		"stray": {
			[]string{"1\n2\n3\n4\n9999\n a\n b\n c\n5\n7\n", "3\n6\n8\n"}, Options{Reading: inSeconds, DropsLate: true}.with("lateness", 0).with("max-ahead", "1m"),
			"1\n2\n3\n3\n4\n5\n6\n7\n8\n", "0 late and 1 stray, dropped with 3 lines that followed;",
		},
		"sources": {
			[]string{"ts_s,host\n1,b\n11,a\n12,a\n2,b\n3,b\n"}, Options{Reading: trace.Options{Columns: trace.Columns{Source: "host"}, By: trace.ByTime}}.with("lateness", 0),
			"ts_s,host\n1,b\n2,b\n3,b\n11,a\n12,a\n", `source from "host"`,
		},

		"repeats": {files: []string{"seq,x\n7,a\n5,b\n7,c\n# of c\n5,b\n"}, want: "seq,x\n5,b\n5,b\n7,a\n7,c\n# of c\n", said: "0 late; 2 repeats kept; 1 position skipped\n"},
		"unique":  {[]string{"seq,x\n7,a\n5,b\n7,c\n# kept\n"}, Options{Unique: true}, "seq,x\n5,b\n7,a\n# kept\n", "1 repeat dropped"},
		"passed":  {[]string{"seq\n1\n2\n2\n1\n"}, Options{}.with("first", 1), "seq\n1\n2\n2\n1\n", "--unique drops them\nerror: the output is not in order"},
		"first":   {[]string{"seq\n6\n4\n5\n# of 5\n"}, Options{}.with("first", 5), "seq\n4\n5\n# of 5\n6\n", ""},
		"label":   {[]string{" w\n3 c\n x\n", "2 b"}, Options{Label: true}, "a\t w\nb\t2 b\na\t3 c\na\t x\n", ""},
		"column": {
			[]string{"seq,x\n3,\"a\"\"\nb\"\n# note\n,none\n", "seq,x\n1,5\" disk\n,none\n"}, Options{Label: true},
			"file,seq,x\nb,1,5\" disk\nb,,none\na,3,\"a\"\"\nb\"\n# note\na,,none\n", "",
		},
		"tail":            {files: []string{tailed}, want: "==> x <==\n1 a\n\n==> y <==\n2 b\n\n\n==> x <==\n3 c\n of c\n"},
		"tail and label":  {[]string{tailed}, Options{Label: true}, "x\t1 a\ny\t2 b\ny\t\nx\t3 c\nx\t of c\n", ""},
		"tail and a file": {files: []string{"==> x.log <==\n1 a\n3 c\n", "2 b\n"}, want: "==> x.log <==\n1 a\n\n==> b <==\n2 b\n\n==> x.log <==\n3 c\n"},
		"like a banner":   {[]string{"==> Starting <==\n2 b\n1 a\n"}, Options{Label: true}, "a\t==> Starting <==\na\t1 a\na\t2 b\n", ""},
		"arrows in tail":  {[]string{"==> x.log <==\n1 a\n==> Starting <==\n\n==> Step\n"}, Options{Label: true}, "x.log\t1 a\nx.log\t==> Starting <==\nx.log\t\nx.log\t==> Step\n", ""},
		"no banner":       {files: []string{"2 b\n\n==> x <==\n1 a\n"}, want: "1 a\n2 b\n\n==> x <==\n"},
		"keys":            {files: []string{"key,seq\na,2\nb,1\na,1\n"}, want: "key,seq\na,1\na,2\nb,1\n"},
		"evicted":         {[]string{"key,seq\na,2\na,1\nb,1\n"}, Options{DropsLate: true}.with("max-keys", 1), "key,seq\na,1\na,2\nb,1\n", "1 key forgotten"},
		"wrap":            {[]string{"seq\n254\n1\n0\n", "seq\n255\n2\n"}, Options{Reading: trace.Options{Wrap: 8}}.with("first", 254), "seq\n254\n255\n0\n1\n2\n", "0 positions skipped"},
		"epochs":          {[]string{"seq,boot\n9,x\n8,x\n2,y\n7,x\n1,y\n"}, Options{Reading: trace.Options{Columns: trace.Columns{Epoch: "boot"}, Wrap: 8}}, "seq,boot\n8,x\n9,x\n7,x\n1,y\n2,y\n", "1 of an old epoch"},
		"ranges":          {[]string{"seq,n\n4,2\n1,3\n8,0\n"}, Options{Reading: trace.Options{Columns: trace.Columns{Count: "n"}}}.with("first", 1), "seq,n\n1,3\n4,2\n8,0\n", "2 positions skipped"},
		"times":           {files: []string{"seq\n1741183509000\n1741183509020\n1741183509045\n1741183509070\n"}, want: "seq\n1741183509000\n1741183509020\n1741183509045\n1741183509070\n", said: `"seq" holds times, so the order is by time`},
		"bad cell":        {files: []string{"ts,x\n3,a\n\x1b,b\n1,c\n"}, want: "ts,x\n1,c\n3,a\n\x1b,b\n", said: `a:3: "\x1b" in column "ts" is not a number`},
		"bad object":      {files: []string{"{\"ts\":2}\n{\"ts\":\n{\"ts\":1}\n"}, want: "{\"ts\":1}\n{\"ts\":2}\n{\"ts\":\n", said: "error: 1 line could not be read"},
		"bad start":       {files: []string{"{\"ts\":NaN}\n{\"ts\":2}\n{\"ts\":1}\n"}, want: "{\"ts\":NaN}\n{\"ts\":1}\n{\"ts\":2}\n", said: "a:1: the object is not valid JSON"},
		"open quote":      {files: []string{"seq,x\n3,a\n2,\"b\n1,c\n"}, want: "seq,x\n1,c\n3,a\n2,\"b\n", said: "a:3: a quote is not closed"},
		"cut gzip":        {files: []string{zipped("3 a\n1 b\n") + zipped("4 c\n")[:11], "2\n"}, want: "1 b\n2\n3 a\n", said: "error: a:3: the gzip file is cut short"},

		"other header": {files: []string{"seq,x\n1,a\n", "x,seq\na,1\n"}, said: `error: b has the header "x,seq", and a has "seq,x"`},
		"other order":  {files: []string{`{"seq":1}`, `{"ts":1}`}, said: "choose with --position or --time"},
		"other unit":   {files: []string{"5\n", "1741183509\n"}, said: "may differ in their unit"},
		"no dates":     {files: []string{"14:05:09 b\n", "2025-03-05 14:05:08 a\n"}, want: "2025-03-05 14:05:08 a\n14:05:09 b\n"},
		"no unit":      {files: []string{"5\n"}, options: Options{}.with("lateness", "1s"), said: "give it with --time-unit"},
		"no time":      {files: []string{"1\n", "hello\n"}, said: `error: b:1: there is no column of positions or times, and no line has a time; the first is "hello"`},
		"no column":    {files: []string{"ts,x\n1,a\n"}, options: Options{Reading: trace.Options{Columns: trace.Columns{Time: "at"}}}, said: `no column "at" for --time`},
	} {
		got, said := sorted(t, tc.options.with("max-wait", 0), files(tc.files...))
		if got != tc.want || !strings.Contains(said, tc.said) || tc.said == "" && strings.Contains(said, "error") {
			t.Errorf("%s: got %q, want %q\n%s", name, got, tc.want, said)
		}
	}
}

// generated is an input of so many bytes, which notes the most memory in use while it is read.
type generated struct {
	line        func(i int) string
	left, lines int
	rest        string
	peak        uint64
}

func (g *generated) Read(p []byte) (n int, err error) {
	for n < len(p) && (g.left > 0 || g.rest != "") {
		if g.rest == "" {
			g.rest = g.line(g.lines)
			const sampleEvery = 16 << 20
			if g.left/sampleEvery != (g.left-len(g.rest))/sampleEvery {
				var stats runtime.MemStats
				runtime.GC()
				runtime.ReadMemStats(&stats)
				g.peak = max(g.peak, stats.HeapAlloc)
			}
			g.lines, g.left = g.lines+1, g.left-len(g.rest)
		}
		copied := copy(p[n:], g.rest)
		n, g.rest = n+copied, g.rest[copied:]
	}
	if n == 0 {
		return 0, io.EOF
	}
	return n, nil
}

func TestMemoryDoesNotGrowWithTheInput(t *testing.T) {
	long := strings.Repeat("x", 4000)
	for name, line := range map[string]func(i int) string{
		"long lines":  func(i int) string { return fmt.Sprintf("%d %s\n", i, long) },
		"equal times": func(int) string { return "1 " + long + "\n" },
		"stack trace": func(i int) string { return []string{"2025-03-31 10:00:00 ", "\tat "}[min(i, 1)] + long + "\n" },
		"rare held":   func(i int) string { return fmt.Sprintf("%d %s\n", 1e6+i+1e6*(i%16/15), long) },
		"long keys":   func(i int) string { return fmt.Sprintf(`{"seq":1,"key":"%d%s"}`+"\n", i, long) },
		"gaps":        func(i int) string { return fmt.Sprintf(`{"seq":%d,"x":"%s"}`+"\n", 2*i, long) },
	} {
		var input *generated
		inputs := append(files(""), Input{Open: func() (io.ReadCloser, error) {
			input = &generated{line: line, left: 100 << 20}
			return io.NopCloser(input), nil
		}})
		if err := Run(t.Context(), inputs, streaming, io.Discard, func(string) {}); err != nil || input.peak > 50<<20 {
			t.Errorf("%s: %d MiB, %v", name, input.peak>>20, err)
		}
	}
}

func TestAVeryLongStackTraceStaysWithItsLine(t *testing.T) {
	stack := strings.Repeat("\tat "+strings.Repeat("x", 500)+"\n", 3*maxJoinedBytes/500)
	for _, row := range []string{"%d\n", `{"seq":%d}` + "\n"} {
		one, two, three := fmt.Sprintf(row, 1), fmt.Sprintf(row, 2), fmt.Sprintf(row, 3)
		if got, said := sorted(t, streaming, files(two+stack+three, one)); got != one+two+stack+three {
			t.Errorf("%q: the output differs\n%s", row, said)
		}
	}
}

type closed struct{}

func (closed) Write([]byte) (int, error) { return 0, syscall.EPIPE }

func TestAClosedOutputEndsAnEndlessInput(t *testing.T) {
	input := &generated{line: func(i int) string { return fmt.Sprintln(i) }, left: 1 << 30}
	err := Run(t.Context(), []Input{{Open: func() (io.ReadCloser, error) { return io.NopCloser(input), nil }}}, streaming, closed{}, func(string) {})
	if err == nil || !strings.Contains(err.Error(), "the output was closed") {
		t.Errorf("got %v", err)
	}
}
