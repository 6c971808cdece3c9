package trace

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestOrderByEventTime(t *testing.T) {
	for _, tc := range []struct {
		file    string
		options Options
		want    string // source:event@arrival in ms, and whether the arrivals were recorded
	}{
		{"ts_ms\n5\n9\n7", Options{Columns: Columns{Time: "ts_ms"}}, ":5@5 :9@9 :7@9 false"},
		{"ts_ms\n5\n9\n7", Options{Columns: Columns{Time: "ts_ms"}, Period: time.Millisecond}, ":5@0 :9@1 :7@2 false"},
		{"seq,source,at_ms,ts\nx,a,5,10\nx,b,4,12\nx,a,6,11\nx,b,3,13", Options{Columns: Columns{Time: "at_ms"}}, "a:5@10 b:4@12 a:6@11 b:3@13 true"},
		{"key,source,host,at_ms\nk,s,h,5", Options{Columns: Columns{Time: "at_ms", Source: "host", Keys: []string{"key"}}}, "h:5@5 false"},
		{"key,source,at_ms\nk,s,5", Options{Columns: Columns{Time: "at_ms", Keys: []string{"key"}}}, "k:5@5 false"},
		{"key,at\nk,1970-01-01T00:00:01Z", Options{Columns: Columns{Time: "at"}}, ":1000@1000 false"},
		{"at_ms,arrival_ms\n1,10\n2,30\n3,20", Options{Columns: Columns{Time: "at_ms"}}, ":1@10 :3@20 :2@30 true"},
		{kcat(0, 9, `"k"`, `"payload":"{\"ts\":4}"`), Options{Columns: Columns{Time: "payload.ts"}, TimeUnit: "ms"}, ":4@9 true"},
		{kcat(0, 9, `"k"`, `"payload":null`), Options{Columns: Columns{Time: "ts"}}, ":9@9 false"},
	} {
		got, err := Read(strings.NewReader(tc.file), tc.options)
		if err != nil {
			t.Errorf("%q: %v", tc.file, err)
			continue
		}
		var text string
		for row := range got.Rows() {
			text += fmt.Sprintf("%s:%d@%d ", append(got.Keys, "")[row.Key], row.Origin/1e6, row.Arrival/1e6)
		}
		if text += fmt.Sprint(got.HasArrivals); text != tc.want {
			t.Errorf("%q: got %s, want %s", tc.file, text, tc.want)
		}
	}
}

func TestBadEventTimes(t *testing.T) {
	for want, options := range map[string]Options{
		`line 3: "soon" in column "at_ms" is not a number`: {Columns: Columns{Time: "at_ms"}},
		`no column "when" for --time`:                      {Columns: Columns{Time: "when"}},
		`no column "host" for --source`:                    {Columns: Columns{Time: "at_ms", Source: "host"}},
		`--time and --arrival both name "at_ms"`:           {Columns: Columns{Time: "at_ms", Arrival: "at_ms"}},
	} {
		if _, err := Read(strings.NewReader("at_ms,n\n1,1\nsoon,2"), options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
