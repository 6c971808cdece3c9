package trace

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reseq/reseq/trace/internal/objects"
	"github.com/reseq/reseq/trace/internal/text"
)

// threeRows writes positions 1, 3 and 2 at 0, 2 and 1500 ms. In the pattern, SEQ is the position,
// SEC and MS the time since 1970, and CLOCK the time of day.
func threeRows(pattern string) (text string) {
	for i, ms := range []int64{0, 2, 1500} {
		at := time.UnixMilli(1709629872000 + ms).UTC()
		text += strings.NewReplacer("SEQ", "132"[i:i+1], "SEC", fmt.Sprintf("%d.%03d", at.Unix(), ms%1000),
			"MS", fmt.Sprint(at.UnixMilli()), "CLOCK", at.Format("15:04:05.000")).Replace(pattern) + "\n"
	}
	return text
}

const jcReply = `{"type":"reply","timestamp":SEC,"bytes":64,"response_ip":"192.0.2.9","icmp_seq":SEQ,"time_ms":7.5}`

func asArray(lines string) string {
	return "[" + strings.ReplaceAll(strings.TrimSpace(lines), "\n", ",\n") + "]"
}

var toolOutputs = map[string]string{
	"ping of a name": "PING a.example (192.0.2.9) 56(84) bytes of data.\n" + threeRows("[SEC] 64 bytes from a.example (192.0.2.9): icmp_seq=SEQ ttl=5 time=1 ms"),
	"ping with errors": threeRows("[SEC] 1408 bytes from 2001:db8::1: icmp_seq=SEQ ttl=5 time=1 ms\n[SEC] no answer yet for icmp_seq=9\n" +
		"[SEC] From 2001:db8::2 icmp_seq=8 Destination unreachable: No route"),
	"ping in German":  threeRows("[SEC] 64 Bytes von 192.0.2.9: icmp_seq=SEQ ttl=5 Zeit=0,5 ms"),
	"ping of macOS":   "PING a.example (192.0.2.9): 56 data bytes\n" + threeRows("CLOCK 64 bytes from 192.0.2.9: icmp_seq=SEQ ttl=5 time=1 ms"),
	"ping6 of BSD":    threeRows("CLOCK 16 bytes from 2001:db8::1, icmp_seq=SEQ hlim=64 time=1 ms"),
	"BusyBox with ts": threeRows("2024-03-05 CLOCK 64 bytes from 192.0.2.9: seq=SEQ ttl=5 time=1 ms"),
	"jc, indented":    "{\n \"destination_ip\": \"192.0.2.9\",\n \"responses\": " + asArray(`{"type":"timeout","icmp_seq":9}`+"\n"+threeRows(jcReply)) + "\n}\n",
	"jc, streaming":   threeRows(`{"destination_ip":"192.0.2.9",`+jcReply[1:]) + `{"type":"summary","destination_ip":"192.0.2.9","packets_transmitted":3}` + "\n",

	"console, time alone":  threeRows("LogAppendTime:MS\t" + `{"seq":SEQ}`),
	"console with headers": threeRows("CreateTime:MS\tPartition:4\tOffset:7\tseq:SEQ,by:me\tk\tsome text") + "Processed a total of 3 messages\n",
	"console, no headers":  threeRows("CreateTime:MS\tPartition:4\tNO_HEADERS\tnull\t" + `{"a":{"seq":SEQ}}`),
	"console, separator":   threeRows(`CreateTime:MS | Offset:7 | {"id":1} | {"note":"a | b","seq":SEQ}`),
	"rpk on one line":      threeRows(`{"topic":"t","value":"x","headers":[{"key":"seq","value":"SEQ"}],"timestamp":MS,"partition":0,"offset":7}`),
	"rpk, indented":        threeRows("{\n  \"topic\": \"t\",\n  \"value\": \"{\\\"seq\\\":SEQ}\",\n  \"timestamp\": MS,\n  \"partition\": 0,\n  \"offset\": 7\n}"),

	"ms and a tab":      threeRows("MS\t" + `{"seq":SEQ,"time":5}`),
	"date and a level":  threeRows(`2024-03-05TCLOCKZ INFO {"data":{"sequence":SEQ}}`),
	"time in brackets":  threeRows(`[2024-03-05 CLOCK] {"seq":SEQ}` + "\nreconnecting"),
	"an array":          asArray(threeRows(`{"seq":SEQ,"ts":MS}`)),
	"rows in an object": "{\n" + `"tags":[{"a":1}],"items":` + asArray(threeRows(`{"seq":SEQ,"ts":MS}`)) + "}",
	"object lines":      threeRows(`{"seq":SEQ,"ts":MS}`),

	"a table":                 "seq,ts\n" + threeRows("SEQ,MS"),
	"a table that holds JSON": "ts\tseq\tbody\n" + threeRows("MS\tSEQ\t"+`{"seq":9}`),
	"a table that holds ping": "seq;ts;line\n" + threeRows("SEQ;MS; 64 bytes from 192.0.2.9: icmp_seq=9 ttl=5"),
}

func TestToolsOutputsReadAlike(t *testing.T) {
	for name, output := range toolOutputs {
		for form, file := range map[string]string{
			"plain": output, "from Windows": "\ufeff" + strings.ReplaceAll(output, "\n", "\r\n"), "gzipped": zipped(output),
			"with the most titles": strings.Repeat("A title\n", text.MaxTitleLines) + output,
		} {
			if got, err := Read(strings.NewReader(file), Options{}); err != nil {
				t.Errorf("%s, %s: %v", name, form, err)
			} else if arrivals(got) != "1@0 3@2 2@1500" {
				t.Errorf("%s, %s: got %s", name, form, arrivals(got))
			}
			for _, isLive := range []bool{false, true} {
				_, lines, err := readLines(strings.NewReader(file), Options{By: ByPosition, IsLive: isLive})
				var got []uint64
				for _, l := range lines {
					if l.Kind == Ordered {
						got = append(got, l.Pos)
					}
				}
				if err != nil || !slices.Equal(got, []uint64{1, 3, 2}) {
					t.Errorf("%s, %s, as a stream that is live: %t: got %v, %v", name, form, isLive, got, err)
				}
			}
		}
	}
}

func TestTooManyTitles(t *testing.T) {
	for name, output := range toolOutputs {
		_, err := Read(strings.NewReader(strings.Repeat("A title\n", text.MaxTitleLines+1)+output), Options{})
		if err == nil || !strings.Contains(err.Error(), "more than 100 lines stand above") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestATableBelowTooManyTitlesIsNotTakenForALog(t *testing.T) {
	for _, name := range []string{"a table", "a table that holds JSON", "object lines"} {
		_, _, err := readLines(strings.NewReader(strings.Repeat("A title\n", text.MaxTitleLines+1)+toolOutputs[name]), Options{})
		if err == nil || !strings.Contains(err.Error(), "more than 100 lines stand above") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestResponsesOfJCThatAreNoRepliesAreCounted(t *testing.T) {
	others := `{"type":"timeout","icmp_seq":4}` + "\n" + `{"type":"something new","icmp_seq":5,"timestamp":1709629879}`
	got, err := Read(strings.NewReader(`{"destination_ip":"192.0.2.9","responses":`+asArray(threeRows(jcReply)+others)+"}"), Options{})
	if err != nil || arrivals(got) != "1@0 3@2 2@1500" || !slices.Contains(got.Notes, `ignoring 2 responses whose type is not "reply"`) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestOutputsThatAreRefused(t *testing.T) {
	rows := asArray(threeRows(`{"seq":SEQ,"ts":MS}`))
	for file, want := range map[string]string{
		"Pinging 192.0.2.9 with 32 bytes of data:\nReply from 192.0.2.9: bytes=32 time=9ms TTL=57\n": "line 2: the ping of Windows",
		threeRows("64 bytes from 192.0.2.9: icmp_seq=SEQ ttl=5 time=1 ms"):                           "--period",
		threeRows(`SEC sent {"seq":SEQ}` + "\n" + `SEC received {"seq":SEQ}`):                        "keep one kind of line",
		threeRows(`SEC: {"seq":SEQ}`) + `1709629875: {"seq":`:                                        "line 4: the object is not valid JSON",
		threeRows(`SEC: [{"seq":SEQ}]`):                                                              "holds an array of objects",
		threeRows("order-1\t" + `{"seq":SEQ}`):                                                       "print.timestamp=true",
		threeRows("CreateTime:MS\t{\n" + `"seq":SEQ}`):                                               "line 1: the value does not end on its line",
		`{"bids":` + rows + `,"asks":` + rows + "}":                                                  `could be in "bids" or in "asks"`,
		`{"items":` + rows + "}\n" + `{"items":` + rows + "}":                                        "more than one object with rows",
	} {
		if _, err := Read(strings.NewReader(file), Options{By: ByPosition}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %q", file, err, want)
		}
	}
}

func TestRunsOfPing(t *testing.T) {
	run := func(host string) string {
		return fmt.Sprintf("PING %s (%[1]s) 56(84) bytes of data.\n", host) + threeRows("[SEC] 64 bytes from "+host+": icmp_seq=SEQ ttl=5") + "5 packets transmitted, 3 received\n"
	}
	for second, want := range map[string]struct{ keys, epochs int }{"192.0.2.1": {1, 2}, "192.0.2.2": {2, 1}} {
		got, err := Read(strings.NewReader(run("192.0.2.1")+run(second)), Options{})
		if err != nil || len(got.Keys) != want.keys || got.Epochs != want.epochs || got.Wrap != 16 || !strings.Contains(strings.Join(got.Notes, "\n"), "4 unanswered requests") {
			t.Errorf("%s: got %+v, %v", second, got, err)
		}
	}
}

func TestTopicsHaveTheirOwnKeysUnlessTheyShareACounter(t *testing.T) {
	for messages, want := range map[string][]string{
		"a:1 b:1 a:2 b:2": {"a/k", "b/k"}, "a:1 b:700 a:2 b:701": {"a/k", "b/k"}, "a:1 b:2 a:3 b:4": {"k"}, "a:1 a:2": {"k"},
	} {
		var file string
		for message := range strings.FieldsSeq(messages) {
			topic, seq, _ := strings.Cut(message, ":")
			file += fmt.Sprintf(`{"topic":%q,"key":"k","value":"{\"seq\":%s}","timestamp":1709629872000,"partition":0,"offset":7}`+"\n", topic, seq)
		}
		if got, err := Read(strings.NewReader(file), Options{}); err != nil || !slices.Equal(got.Keys, want) {
			t.Errorf("%s: got %+v, %v", messages, got, err)
		}
		if _, lines, err := readLines(strings.NewReader(file), Options{}); err != nil || (lines[0].Topic != lines[1].Topic) != (len(want) == 2) {
			t.Errorf("%s, as a stream: got %+v, %v", messages, lines, err)
		}
	}
}

func TestDatesOfWireshark(t *testing.T) {
	read := func(first, second string) (*Trace, error) {
		return Read(strings.NewReader("seq\ttime\n1\t"+first+"\n2\t"+second+"\n"), Options{})
	}
	for _, dates := range [][2]string{
		{"Oct 27, 2024 02:59:59.750000000 CEST", "Oct 27, 2024 02:00:00.000000000 CET"},
		{"Mar 10, 2024 01:59:59.750 CST", "Mar 10, 2024 03:00:00.000 CDT"},
		{"Dec 31, 2023 23:59:59.750 -03", "Jan  1, 2024 08:30:00.000 +0530"},
		{"Mar  5, 2024 10:11:12.000000000 IST", "Mar 5, 2024 10:11:12.250000000 IST"},
		{"Mar  5, 2024 10:11:12,000000000 Mitteleuropäische Zeit", "Mar  5, 2024 10:11:12,250000000 Mitteleuropäische Zeit"},
	} {
		if got, err := read(dates[0], dates[1]); err != nil || arrivals(got) != "1@0 2@250" {
			t.Errorf("%s: got %+v, %v", dates, got, err)
		}
	}
}

// largeObject has about so many bytes, half of them in one name with many fields below it.
func largeObject(bytes int) string {
	var object strings.Builder
	object.WriteString(`{"seq":1,"time_ms":1,"` + strings.Repeat("n", bytes/2) + `":{"f":0`)
	for i := 0; object.Len() < bytes; i++ {
		fmt.Fprintf(&object, `,"f%d":0`, i)
	}
	return object.String() + "}}\n"
}

func TestALongNameIsNotRepeatedForEachFieldBelowIt(t *testing.T) {
	file := largeObject(64 << 10)
	var fields objects.Fields
	fields.Learn(file)
	if got := len(strings.Join(fields.Names, "")); got > len(file) {
		t.Errorf("the names have %d bytes, and the object %d", got, len(file))
	}
}

func TestTheFirstObjectMayBeLongerThanTheSearchForIt(t *testing.T) {
	object := `{"seq":1,"time_ms":1,"x":"` + strings.Repeat("x", text.MaxStartBytes) + "\"}\n"
	for _, before := range []string{"A title\n", "1709629872.5: "} {
		if got, err := Read(strings.NewReader(before+object), Options{}); err != nil || got.len != 1 {
			t.Errorf("%q: got %v", before, err)
		}
	}
}

func BenchmarkReadLargeObject(b *testing.B) {
	for _, mib := range []int{2, 4, 8} {
		file := largeObject(mib << 20)
		b.Run(fmt.Sprintf("%dMiB", mib), func(b *testing.B) {
			b.SetBytes(int64(len(file)))
			for b.Loop() {
				if _, err := Read(strings.NewReader(file), Options{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
