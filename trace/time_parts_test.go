package trace

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func lastTime(file string, options Options) (string, error) {
	_, rows, err := readLines(strings.NewReader(file), options)
	if err != nil {
		return "", err
	}
	last := rows[len(rows)-1]
	return time.Unix(0, int64(last.Origin)).UTC().Format(time.DateTime), last.Fault
}

func setLocalZone(t *testing.T, zone *time.Location) {
	t.Helper()
	before := time.Local
	time.Local = zone
	t.Cleanup(func() { time.Local = before })
}

var noZones = strings.Repeat("2025-03-31 16:05:00 a\n", 2100)

func TestATimeIsReadWhole(t *testing.T) {
	setLocalZone(t, time.UTC)
	const plain = `{"time":"2025-03-31T14:05:09Z"}` + "\n"
	for name, file := range map[string]string{
		"date and time":         "date,time\n2025-03-29,15:00:00\n2025-03-31,14:05:09",
		"apart, and day first":  "Time;n;Date\n15:00;1;01/03/2025\n2:05:09 PM;2;31/03/2025",
		"in JSON":               `{"date":"2025-03-31","time":"14:05:09"}`,
		"with a prefix":         "date,event_date,event_time\n2020-01-01,2025-03-31,14:05:09",
		"a spreadsheet's date":  "date,time\n2025-03-31 00:00:00,14:05:09",
		"any name after a date": "date,hour\n2025-03-31,14:05:09",
		"a whole date":          "date,took\n1743429909,00:01:30",
		"a compact date":        "date,time\n20250331,14:05:09",
		"a whole time":          "date,time\n2020-01-01,2025-03-31 14:05:09",
		"a duration":            "date,path,time\n2025-03-31 14:05:09,/a,0.9",
		"a duration in JSON":    `{"@t":"2025-03-31T14:05:09Z","time":0.9}`,
		"a time since 1970":     "date,time\n2020-01-01 00:00:01,1743429909",
		"days beside times":     "date,n,created_at\n2025-03-31,1,2025-03-31 14:05:09",
		"asctime":               `{"asctime":"2025-03-31 14:05:09,263"}`,
		"date alone":            `{"date":"2025-03-31 14:05:09"}`,
		"a rare position":       strings.Repeat(`{"time":"2025-03-31T10:00:00Z","seq":1}`+"\n"+`{"time":"2025-03-31T10:00:00Z","seq":2}`+"\n"+strings.Repeat(plain, 5), 9),
		"a column of offsets":   "time,tz\n2025-03-31 16:05:00,+00:00\n2025-03-31 16:05:09,+02:00",
		"a column of cities":    "date,time,timezone\n2025-03-31,23:05:09,Asia/Tokyo",
		"a zone of its own":     "time,tz\n2025-03-31T14:05:09Z,+02:00",
		"a late offset":         noZones + "2025-03-31 16:05:09 +0200 b",
		"a zone in brackets":    "2025-03-31 16:05:09 [CEST] a",
		"in round brackets":     "2025-03-31 16:05:09 (CEST) a",
		"Chinese":               "2025-03-31 02:05:09 下午 a",
	} {
		if got, err := lastTime(file, Options{}); err != nil || got != "2025-03-31 14:05:09" {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
	}
}

func TestARefusalNamesAFlagThatWorks(t *testing.T) {
	setLocalZone(t, time.FixedZone("", 3600))
	byDate := Options{Columns: Columns{Time: "date"}}
	for _, tc := range []struct {
		file, flag    string
		first, second Options
	}{
		{noZones + "2025-03-31 16:05:09 +0200 b", "--zone", Options{}, Options{Zone: time.UTC}},
		{"time,tz\n2025-03-31 16:05:00,120\n2025-03-31 16:05:09,60", "--zone", Options{}, Options{Zone: time.UTC}},
		{"date,time\n2025-03-31,930", "--time", Options{}, byDate},
		{"date,n\n2025-03-31,1", "--time instead", Options{TimeRegex: "at=(.*)"}, byDate},
		{`{"date":"2025-03-31"}`, "--time instead", Options{TimeRegex: "at=(.*)"}, byDate},
	} {
		if _, err := lastTime(tc.file, tc.first); err == nil || !strings.Contains(err.Error(), tc.flag) {
			t.Errorf("%.40q: got %v", tc.file, err)
		}
		if _, err := lastTime(tc.file, tc.second); err != nil {
			t.Errorf("%.40q with %s: %v", tc.file, tc.flag, err)
		}
	}
}

func TestArrivalsAndOriginsGetTheirDates(t *testing.T) {
	for _, file := range []string{
		"seq,date,origin_time,arrival_time\n1,2025-04-01,23:59:59,00:00:01",
		"seq,origin_date,origin_time,arrival_date,arrival_time\n1,2025-03-31,23:59:59,2025-04-01,00:00:01",
	} {
		got, err := Read(strings.NewReader(file), Options{})
		if err != nil {
			t.Fatal(err)
		}
		row, want := slices.Collect(got.Rows())[0], time.Date(2025, time.April, 1, 0, 0, 1, 0, time.UTC)
		if int64(row.Arrival) != want.UnixNano() || row.Arrival.Sub(row.Origin) != 2*time.Second {
			t.Errorf("%q: got %+v", file, row)
		}
	}
}

func TestRarePositionsCountIfNoTimeIsUsable(t *testing.T) {
	if r, _, err := readLines(strings.NewReader("seq,time,n\n1,,a\n2,,a\n,,a\n,,a\n,5,a\n"), Options{}); err != nil || r.ByTime {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestNULsAtTheStartStayInTheFirstLine(t *testing.T) {
	for _, length := range []int{1, 4096, 2 << 20} {
		for _, content := range []string{"2025-03-31 14:05:09 a\n", "title\n2025-03-31 14:05:09 a\n", `{"ts":5}` + "\n", "seq\n1\n"} {
			file := strings.Repeat("\x00", length) + content
			r, rows, err := readLines(strings.NewReader(file), Options{})
			if err != nil || len(rows) != 1 || rows[0].Kind != Ordered || r.Layout().Title+r.Layout().Header+rows[0].Text != file {
				t.Errorf("%q after %d NULs: %d rows, %v", content, length, len(rows), err)
			}
		}
	}
	if _, _, err := readLines(strings.NewReader("\x00\x00"), Options{}); err == nil {
		t.Error("NULs alone are taken for text")
	}
}
