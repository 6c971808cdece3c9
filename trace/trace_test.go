package trace

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/reseq/reseq/engine"
)

// Read collects a whole trace.
func Read(r io.Reader, options Options) (*Trace, error) {
	reader, err := Open(r, options)
	if err != nil {
		return nil, err
	}
	return Collect(reader)
}

// arrivals describes a trace as position@milliseconds, from its first arrival.
func arrivals(t *Trace) string {
	var words []string
	rows := slices.Collect(t.Rows())
	for _, row := range rows {
		words = append(words, fmt.Sprintf("%d@%v", row.Pos, float64(row.Arrival-rows[0].Arrival)/1e6))
	}
	return strings.Join(words, " ")
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "position,arrival_ms\n1,0\n3,2.5\n2,1500\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, tc := range map[string]struct {
		file    string
		options Options
	}{
		"clean":             {file: clean},
		"bom and crlf":      {file: "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n")},
		"cr":                {file: strings.ReplaceAll(clean, "\n", "\r")},
		"utf-16":            {file: utf16},
		"tabs":              {file: "position\tnote\tarrival_ms\n1\t\t0\n3\t{\"a\":1}\t2.5\n2\t\t1500"},
		"spaces":            {file: "position  arrival_ms\n1  0\n3  2.5\n2  1500\n"},
		"decimal comma":     {file: "sep=;\nPosition;Arrival (ms)\n1;0\n3;2,5\n2;1.500,0\n"},
		"padded":            {file: " POSITION , arrivalMs \n 1 , 0 \n 3.0 , \"2.5\"\n +2 , 1.5e3 \n"},
		"title and blanks":  {file: "Run 7, arrival times\n,\n\nposition,arrival_ms,\n1,0,\n,,\n\n# note\n3,2.5\nposition,arrival_ms,\n2,1500,\n,\n"},
		"usual names":       {file: "id,Seq,timestamp\n9,1,0\n9,3,0.0025\n9,2,1.5", options: Options{TimeUnit: "s"}},
		"named columns":     {file: "S.ID,position,got.us\n1,7,0\n3,7,2500\n2,7,1 500 000", options: Options{Columns: Columns{Position: "s.id", Arrival: "got.us"}}},
		"thousands":         {file: "position,arrival_ms\n1,0\n3,2.5\n2,\"1,500\"", options: Options{DecimalMark: "."}},
		"epoch ns":          {file: "position,arrival_ns\n1,1700000000000000001\n3,1700000000002500001\n2,\"1,700,000,001,500,000,001\""},
		"dates":             {file: "position,arrival\n1,2025-03-31T12:00:00Z\n3,2025-03-31 14:00:00.0025+02:00\n2,\"31.03.2025 12:00:01,5\""},
		"two-line cell":     {file: "position,arrival_ms,note\n1,0,\"a, b\nand, c, d\"\n3,2.5,\n2,1500,\n"},
		"unknown origins":   {file: "position,origin_ms,arrival_ms\n1,NA,0\n3,,2.5\n2,1,1500"},
		"joined files":      {file: "\ufeffposition,arrival_ms\n1,0\n# restarted, here\n\ufeff\"position\",\"arrival_ms\"\n3,2.5\n2,1500"},
		"origin is a place": {file: "position,origin,arrival_ms\n1,eu-west,0\n3,us,2.5\n2,us,1500"},
		"late place":        {file: "position,origin,arrival_ms\n1,,0\n3,us,2.5\n2,us,1500", options: Options{TimeUnit: "ms"}},
		"psql":              {file: " position | arrival_ms \n----------+------------\n        1 |          0\n        3 |        2.5\n        2 |       1500\n(3 rows)\n\n"},
		"mysql":             {file: "+----------+------------+\n| position | arrival_ms |\n+----------+------------+\n|        1 |          0 |\n|        3 |        2.5 |\n|        2 |       1500 |\n+----------+------------+\n"},
		"sqlite":            {file: "position  arrival_ms\n--------  ----------\n1         0         \n3         2.5       \n2         1500      \n"},
		"markdown":          {file: "| position | arrival_ms |\n|---:|:---|\n| 1 | 0 |\n| 3 | 2.5 |\n| 2 | 1500 |\n"},
		"short rules":       {file: "```text\n|position|arrival_ms|\n|-|:-:|\n|1|0|\n|3|2.5|\n|2|1500|\n```\n"},
		"box and footers":   {file: "┌──┬──┐\n│ position │ arrival_ms │\n├──┼──┤\n│ 1 │ 0 │\n│ 3 │ 2.5 │\n│ 2 │ 1500 │\n└──┴──┘\n3 rows in set (0.00 sec)\nTime: 4.082 ms\n"},
		"by position":       {file: "position,arrival_ms\n1,0\n2,1500\n3,2.5\n"},
		"newest first":      {file: "position,arrival_ms\n2,1500\n3,2.5\n1,0\n"},
	} {
		if got, err := Read(strings.NewReader(tc.file), tc.options); err != nil {
			t.Errorf("%s: %v", name, err)
		} else if arrivals(got) != "1@0 3@2.5 2@1500" {
			t.Errorf("%s: got %s", name, arrivals(got))
		}
	}
}

func TestNotesSayWhatWasTaken(t *testing.T) {
	got, err := Read(strings.NewReader("Seq,ts_us\n1,5\n3,9\n2,7\n4,8\n0,8"), Options{})
	want := []string{`position from "Seq", arrival from "ts_us" in us`, "the arrival time steps backwards 1 time; keeping the rows in the order of the file, with the clock standing still there"}
	if err != nil || !slices.Equal(got.Notes, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestPeriodSpacesRowsWithNoTimes(t *testing.T) {
	got, err := Read(strings.NewReader("seq\n7\n18446744073709551615\n5\n"), Options{Period: time.Second})
	if err != nil || arrivals(got) != "7@0 18446744073709551615@1000 5@2000" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestRowsSpanChunks(t *testing.T) {
	var file strings.Builder
	file.WriteString("position,arrival_ns\n")
	const rows = 2*chunkRows + 5
	for i := range rows {
		fmt.Fprintf(&file, "%d,%d\n", i%7, rows-1-i)
	}
	got, err := Read(strings.NewReader(file.String()), Options{})
	if err != nil {
		t.Fatal(err)
	}
	var next engine.Time
	for row := range got.Rows() {
		if row.Arrival == next {
			next++
		}
	}
	if next != rows {
		t.Errorf("the rows end or go wrong at %d", next)
	}
}

func TestBadFilesNameLineAndCause(t *testing.T) {
	const header = "position,arrival_ms\n"
	for file, want := range map[string]string{
		"":                            "line 1: the file is empty",
		"\n \n,,\n":                   "line 1: the file is empty",
		"PK\x03\x04\x00\x00":          "line 1: this is not a text file",
		header:                        "line 1: there are no rows",
		"title\nid,arrival_ms\n1,2":   `line 2: no position column among "id", "arrival_ms"; name it with --position`,
		"position,when\n1,2":          `line 1: no arrival column among "position", "when"`,
		"seq,Sequence,time_ms\n1,1,2": `line 1: columns 1, "seq", and 2, "Sequence", could both be the position`,
		"key position arrival_ms n\n    0 320 210 ":              "line 2: the row has 3 cells and the header has 4, and spaces",
		"position,arrival\n1,2":                                  `line 2: "2" in column "arrival" has no unit`,
		"title\n\n" + header + "\n1,2\n-3,4":                     `line 6: "-3" in column "position" is negative`,
		header + "abc\x1b[2J,4":                                  `line 2: "abc\x1b[2J" in column "position" is not a number`,
		header + "1.5,4":                                         "is not a whole number",
		header + "18446744073709551616,4":                        "is above the highest position",
		header + "1,2\n2":                                        `line 3: column "arrival_ms" is empty`,
		header + "1,2,5":                                         "line 2: the row has 3 cells and the header has 2",
		header + "1,1.41562E+12":                                 "has lost digits",
		header + "1,1700000000000000":                            "is more than 292 years in ms",
		header + "1,2024/soon":                                   "is neither a number nor a date",
		"host,seq,time_ms,msg\na,0,1,\"GET /\" failed\na,1,2,ok": "line 2: a quote is not closed",
		header + "#DIV/0!,4":                                     "is not a number",
		header + "1,1.2.3":                                       "is not a number",
		header + "1,999\n2,\"1,005\"":                            `line 3: "1,005" could hold a decimal mark or a thousands mark`,
		"position;arrival_ms\n1;999\n2;1.005":                    `line 3: "1.005" could hold`,
		header + "1,1.005\n2,1.000.000":                          `line 2: "1.005" could hold`,
		"position,arrival_ms,x\n1,2,\"a\n2,3,b":                  "line 2: a quote is not closed",
	} {
		if _, err := Read(strings.NewReader(file), Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", file, err, want)
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = '7'
	}
	return len(p), nil
}

func TestEndlessRowIsRefused(t *testing.T) {
	_, err := Read(io.MultiReader(strings.NewReader("position,arrival_ms\n1,"), endless{}), Options{})
	if err == nil || !strings.Contains(err.Error(), "line 2: the row is longer than 16 MiB") {
		t.Errorf("got %v", err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add("position,arrival_ms\n1,0\n3,2.5\n")
	f.Add("x\nseq;time;origin_s\n1.000;2025-03-31 14:00:00;1,5e3\n")
	f.Add(kcat(0, 5, `"k"`, `"headers":["seq","1"],"payload":"{\"a\":{\"b\":1}}"`) + kcat(1, 4, "null", `"headers":["seq","2"],"payload":null`))
	f.Add("[{\n\"seq\": 1, \"key\": {\"a\": 1}, \"time\": \"2025-03-31T14:00:00Z\"}]")
	f.Add(rtpCapture(f, false))
	f.Add(rtpCapture(f, true))
	f.Fuzz(func(t *testing.T, file string) {
		got, err := Read(strings.NewReader(file), Options{})
		if err != nil && strings.ContainsAny(err.Error(), "\n\x1b") {
			t.Errorf("the error is not one plain line: %q", err)
		}
		if err == nil && got.len == 0 {
			t.Error("no rows and no error")
		}
	})
}

func BenchmarkReadCSV(b *testing.B) {
	const rows = 1_000_000
	var file strings.Builder
	file.WriteString("position,origin_ms,arrival_ms\n")
	for i := range int64(rows) {
		fmt.Fprintf(&file, "%d,%d,%d.25\n", i^5, 1_700_000_000_000+i^5, 1_700_000_000_010+i)
	}
	for b.Loop() {
		if got, err := Read(strings.NewReader(file.String()), Options{}); err != nil || got.len != rows || got.pos.at(rows-1) != (rows-1)^5 {
			b.Fatal("the rows were not read:", err)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows), "ns/row")
}
