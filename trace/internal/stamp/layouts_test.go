package stamp

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

// example is a line of a tool's log at 2025-03-31 14:05:09.25 UTC, or as near to that as its layout can say.
type example struct {
	line      string
	layout    string // for package time; between ‹ and › in line
	precision time.Duration
	zone      *time.Location
}

var (
	instant = time.Date(2025, time.March, 31, 14, 5, 9, 250e6, time.UTC)
	cest    = time.FixedZone("CEST", 2*3600)
	india   = time.FixedZone("", 5*3600+1800)
	pacific = time.FixedZone("PDT", -7*3600)
)

const (
	s  = time.Second
	ms = time.Millisecond
	us = time.Microsecond
	ns = time.Nanosecond
)

var examples = map[string]example{
	"RFC 3339":          {"‹2025-03-31T14:05:09.25Z› a", time.RFC3339Nano, ns, nil},
	"RFC 3339, offset":  {"‹2025-03-31T19:35:09.25+05:30› a", time.RFC3339Nano, ns, india},
	"odd offset":        {"‹2025-03-31T14:25:09+00:20› a", time.RFC3339, s, time.FixedZone("", 1200)},
	"ISO 8601, basic":   {"‹20250331T140509Z› a", "20060102T150405Z07", s, nil},
	"fourteen digits":   {"‹20250331140509› a", "20060102150405", s, nil},
	"journalctl":        {"‹2025-03-31T07:05:09-0700› host a[1]: b", "2006-01-02T15:04:05-0700", s, pacific},
	"Python, Hadoop":    {"‹2025-03-31 14:05:09,250› INFO [main] a", "2006-01-02 15:04:05,000", ms, nil},
	"Zookeeper":         {"‹2025-03-31 14:05:09,250› - INFO  [a:B@774] - c", "2006-01-02 15:04:05,000", ms, nil},
	"Windows CBS":       {"‹2025-03-31 14:05:09›, Info      CBS    a", time.DateTime, s, nil},
	"IIS":               {"‹2025-03-31 14:05:09› GET /a - 443", time.DateTime, s, nil},
	"CloudFront":        {"‹2025-03-31\t14:05:09›\tFRA2\t182", "2006-01-02\t15:04:05", s, nil},
	"minutes":           {"‹2025-03-31 14:05› a", "2006-01-02 15:04", time.Minute, nil},
	"date alone":        {"‹31 Mar 2025› a", "2 Jan 2006", oneDay, nil},
	"PostgreSQL":        {"‹2025-03-31 16:05:09.250 CEST› [7] LOG:  a", "2006-01-02 15:04:05.000 MST", ms, cest},
	"PostgreSQL, hours": {"‹2025-03-31 16:05:09.250 +02› [7] LOG:  a", "2006-01-02 15:04:05.000 -07", ms, cest},
	"Go's String":       {"‹2025-03-31 16:05:09.25 +0200 CEST› a", "2006-01-02 15:04:05.999999999 -0700 MST", ns, cest},
	"Serilog":           {"‹2025-03-31 07:05:09.250 -07:00› [INF] a", "2006-01-02 15:04:05.000 -07:00", ms, pacific},
	"NLog":              {"‹2025-03-31 14:05:09.2500›|INFO|a", "2006-01-02 15:04:05.0000", 100 * us, nil},
	"AM and PM":         {"‹2025-03-31 02:05:09 PM› a", "2006-01-02 03:04:05 PM", s, nil},
	".NET":              {"‹3/31/2025 2:05:09 PM› a", "1/2/2006 3:04:05 PM", s, nil},
	"NestJS":            {"[Nest] 41  - ‹03/31/2025, 2:05:09\u202fpm›     LOG a", "01/02/2006, 3:04:05\u202fpm", s, nil},
	"British":           {"‹31/03/2025 14:05:09› a", "02/01/2006 15:04:05", s, nil},
	"German":            {"‹31.3.2025 14:05:09,25› a", "2.1.2006 15:04:05,00", 10 * ms, nil},
	"Chinese":           {"‹2025年3月31日 14:05:09› a", "2006年1月2日 15:04:05", s, nil},
	"nginx error":       {"‹2025/03/31 14:05:09› [error] 7#7: *1 a", "2006/01/02 15:04:05", s, nil},
	"Gin":               {"[GIN] ‹2025/03/31 - 14:05:09› | 200 | a", "2006/01/02 - 15:04:05", s, nil},
	"access log":        {`192.0.2.1 - - [‹31/Mar/2025:16:05:09 +0200›] "GET / HTTP/1.1" 200 1 "-" "b 2031-01-05 03:04:05"`, "02/Jan/2006:15:04:05 -0700", s, cest},
	"access log, IPv6":  {`2001:db8:10:12:14::1 - bob [‹31/Mar/2025:14:05:09 +0000›] "GET /"`, "02/Jan/2006:15:04:05 -0700", s, nil},
	"HAProxy":           {"192.0.2.1:33317 [‹31/Mar/2025:14:05:09.250›] in a/b 10/0/30", "02/Jan/2006:15:04:05.000", ms, nil},
	"Apache error":      {"[‹Mon Mar 31 14:05:09.250000 2025›] [core:error] a", "Mon Jan 02 15:04:05.000000 2006", us, nil},
	"date(1)":           {"‹Mon Mar 31 16:05:09 CEST 2025› a", time.UnixDate, s, cest},
	"git":               {"‹Mon Mar 31 07:05:09 2025 -0700› a", "Mon Jan 2 15:04:05 2006 -0700", s, pacific},
	"JavaScript":        {"‹Mon Mar 31 2025 16:05:09 GMT+0200› (CEST) a", "Mon Jan 02 2006 15:04:05 GMT-0700", s, cest},
	"RFC 2822":          {"‹Mon, 31 Mar 2025 07:05:09 -0700› a", time.RFC1123Z, s, pacific},
	"long names":        {"‹Monday, March 31, 2025 2:05:09 PM› a", "Monday, January 2, 2006 3:04:05 PM", s, nil},
	"PHP":               {"[‹31-Mar-2025 14:05:09 UTC›] PHP Warning: a", "02-Jan-2006 15:04:05 MST", s, nil},
	"Tomcat":            {"‹31-Mar-2025 14:05:09.250› INFO [main] a", "02-Jan-2006 15:04:05.000", ms, nil},
	"Java logging":      {"‹Mar 31, 2025 2:05:09 PM› a.B c", "Jan 02, 2006 3:04:05 PM", s, nil},
	"Wireshark":         {"‹Mar 31, 2025 16:05:09.250000000 CEST› a", "Jan _2, 2006 15:04:05.000000000 MST", ns, cest},
	"Redis":             {"7:M ‹31 Mar 2025 14:05:09.250› * a", "02 Jan 2006 15:04:05.000", ms, nil},
	"Redis 3":           {"7:M ‹31 Mar 14:05:09.250› * a", "02 Jan 15:04:05.000", ms, nil},
	"syslog":            {"‹Mar 31 14:05:09› host a[1]: at 2031-01-05 03:04:05", time.Stamp, s, nil},
	"RFC 3164":          {"<13>‹Mar 31 14:05:09› host a", time.Stamp, s, nil},
	"RFC 5424":          {"<34>1 ‹2025-03-31T14:05:09.25Z› host a - - - b", time.RFC3339Nano, ns, nil},
	"Cisco":             {"000019: *‹Mar 31 14:05:09.250›: %LINK-3-UPDOWN: a", time.StampMilli, ms, nil},
	"weekday, no year":  {"‹Mon Mar 31 14:05:09.250› [radio] a", "Mon Jan _2 15:04:05.000", ms, nil},
	"klog":              {"‹I0331 14:05:09.250000›    17 main.go:3] a", "I0102 15:04:05.000000", us, nil},
	"glog":              {"‹E20250331 14:05:09.250000›    17 main.cc:3] a", "E20060102 15:04:05.000000", us, nil},
	"Chromium":          {"[71:82:‹0331/140509.250000›:INFO:a.cc(1)] b", "0102/150405.000000", us, nil},
	"Android":           {"‹03-31 14:05:09.250›  1702  2395 D A: b", "01-02 15:04:05.000", ms, nil},
	"Proxifier":         {"[‹03.31 14:05:09›] a.exe - b:5070 open", "01.02 15:04:05", s, nil},
	"HDFS":              {"‹250331 140509› 148 INFO a: b", "060102 150405", s, nil},
	"MySQL 5.5":         {"‹250331 14:05:09› [Note] a", "060102 15:04:05", s, nil},
	"Spark":             {"‹25/03/31 14:05:09› INFO a: b", "06/01/02 15:04:05", s, nil},
	"FIX":               {"[‹20250331-14:05:09›] [INFO ] a", "20060102-15:04:05", s, nil},
	"BGL":               {"- 1743429909 2025.03.31 R02-M1-N0-C:J12-U11 ‹2025-03-31-14.05.09.250000› R02 RAS a", "2006-01-02-15.04.05.000000", us, nil},
	"Thunderbird":       {"- 1743429909 2025.03.31 dn228 ‹Mar 31 14:05:09› dn228/dn228 a", "Jan 2 15:04:05", s, nil},
	"OpenStack":         {"api.log.1.2031-05-16_13:53:08 ‹2025-03-31 14:05:09.250› 25746 INFO a", "2006-01-02 15:04:05.000", ms, nil},
	"Fortinet":          {"date=‹2025-03-31 time=14:05:09› devname=a", "2006-01-02 time=15:04:05", s, nil},
	"Ruby":              {"I, [‹2025-03-31T14:05:09.250000› #41]  INFO -- : a", "2006-01-02T15:04:05.000000", us, nil},
	"logfmt":            {`level=info time="‹2025-03-31T14:05:09.25Z›" msg=a`, time.RFC3339Nano, ns, nil},
	"load balancer":     {"h2 ‹2025-03-31T14:05:09.250000Z› app/a 192.0.2.1:2817", "2006-01-02T15:04:05.000000Z07", us, nil},
	"level":             {"[WARN ] ‹2025-03-31 14:05:09› a", time.DateTime, s, nil},
	"docker compose":    {"web-1  | ‹2025-03-31T14:05:09.25Z› a", time.RFC3339Nano, ns, nil},
	"grep":              {"logs/a.log:‹2025-03-31 14:05:09› a", time.DateTime, s, nil},
	"colours":           {"\x1b[2m‹2025-03-31T14:05:09.25Z›\x1b[0m \x1b[32mINFO\x1b[0m a", time.RFC3339Nano, ns, nil},
	"id first":          {"1234567890123456789 ‹2025-03-31 14:05:09› a", time.DateTime, s, nil},
	"date second":       {"‹14:05:09 31.03.2025› a", "15:04:05 02.01.2006", s, nil},
	"strace":            {"4101 ‹14:05:09.250000› close(6) = 0", "15:04:05.000000", us, nil},
	"time of day":       {"[‹2:05:09 PM›] a 2031-01-05 03:04:05", "3:04:05 PM", s, nil},
}

// cut returns the line in three parts, of which the second is the time.
func (e example) cut() (before, at, after string) {
	before, rest, _ := strings.Cut(e.line, "‹")
	at, after, _ = strings.Cut(rest, "›")
	return before, at, after + "\n"
}

func (e example) format(t time.Time) string {
	if e.zone != nil {
		t = t.In(e.zone)
	}
	return t.Format(e.layout)
}

func TestEachLayoutGivesItsInstant(t *testing.T) {
	for name, e := range examples {
		before, at, after := e.cut()
		if e.format(instant) != at {
			t.Errorf("%s: the layout of the test gives %q", name, e.format(instant))
		}
		want, line := instant.Truncate(e.precision), before+at+after
		got, _, err := readLog(line+"\tat main\n404 not found\n"+line, Options{Near: instant})
		if err != nil || len(got) != 2 || !got[0].Equal(want) || !got[1].Equal(want) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
		if name == "fourteen digits" { // in a cell, that is a number
			continue
		}
		if got, err := NewColumn(Options{Near: instant}).ParseIn(at, ""); err != nil || int64(got) != want.UnixNano() {
			t.Errorf("%s, in a cell: got %v, %v", name, time.Unix(0, int64(got)).UTC(), err)
		}
	}
}

// The steps are of all sizes, so that lines share their minute or do not, and pass midnight and New Year.
func TestRandomInstantsAreReadBack(t *testing.T) {
	for name, e := range examples {
		for seed := range uint64(10) {
			random := rand.New(rand.NewPCG(seed, 1))
			// The first day is one that cannot be a month, and its year is one that cannot be a day.
			at := time.Date(2032+random.IntN(30), time.Month(1+random.IntN(12)), 14+random.IntN(14), random.IntN(24), 0, 0, 0, time.UTC)
			if seed == 0 {
				at = time.Date(2035, time.December, 31, 20, 0, 0, 0, time.UTC)
			}
			before, _, after := e.cut()
			var log strings.Builder
			var want []time.Time
			var cells []string
			for range 200 {
				longest := []time.Duration{time.Second, time.Minute, 10 * time.Hour}[random.IntN(3)]
				at = at.Add(time.Duration(random.Int64N(int64(longest))) - longest/20)
				want, cells = append(want, at.Truncate(e.precision)), append(cells, e.format(at))
				log.WriteString(before + e.format(at) + after)
			}
			options := Options{Near: want[0]}
			got, _, err := readLog(log.String(), options)
			checkTimes(t, fmt.Sprintf("%s, seed %d", name, seed), got, err, want)
			if name != "fourteen digits" {
				got, err = readCells(cells, options)
				checkTimes(t, fmt.Sprintf("%s, in cells, seed %d", name, seed), got, err, want)
			}
		}
	}
}

func checkTimes(t *testing.T, name string, got []time.Time, err error, want []time.Time) {
	t.Helper()
	if err != nil || len(got) != len(want) {
		t.Errorf("%s: got %d times of %d, and %v", name, len(got), len(want), err)
		return
	}
	for i := range want {
		if !got[i].Equal(want[i]) {
			t.Errorf("%s: time %d is %v, want %v", name, i+1, got[i], want[i])
			return
		}
	}
}
