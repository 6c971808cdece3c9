package stamp

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata" // for machines with no zones
)

type logCase struct {
	log     string
	options Options
	want    string
}

func checkLogs(t *testing.T, cases map[string]logCase) {
	t.Helper()
	for name, c := range cases {
		if got, _, err := readLog(lines(c.log), c.options); err != nil || spelled(got) != c.want {
			t.Errorf("%s: got %s, %v; want %s", name, spelled(got), err, c.want)
		}
	}
}

func TestTheMessageIsNoPartOfTheTime(t *testing.T) {
	const two = "2025-03-31 10:00:00 10:00:01"
	checkLogs(t, map[string]logCase{
		"an amount":              {log: "2025-03-31 10:00:00 a ⏎ 2025-03-31 10:00:01 +1000 credits b", want: two},
		"a word like PM":         {log: "2025-03-31 10:00:00 a ⏎ 2025-03-31 10:00:01 PM suspend", want: two},
		"a word like a zone":     {log: "2025-03-31 10:00:00 WEST gate ⏎ 2025-03-31 10:00:01 b", want: two},
		"a size like a year":     {log: "Mon Mar 31 10:00:00 a ⏎ Mon Mar 31 10:00:01 2048 bytes", want: two},
		"an address like a year": {log: "Mar 31 10:00:00 2001:db8::1 ⏎ Mar 31 10:00:01 2001:db8::1", want: two},
		"an id like an offset":   {log: "2025-03-31 10:00:00-1230-INFO ⏎ 2025-03-31 10:00:01-1230-INFO", want: two},
		"a date after a clock":   {log: "10:00:00 2031-01-05 is due ⏎ 10:00:01 b ⏎ 10:00:02 c", want: "1970-01-01 10:00:00 10:00:01 10:00:02"},
		"the next cell":          {log: "2025-03-31 10:00:00,7,a ⏎ 2025-03-31 10:00:01,42", want: two},
		"readings":               {log: "2025-03-31 10:00:00 +12 ⏎ 2025-03-31 10:00:01 +10 ⏎ 2025-03-31 10:00:02 -03", want: two + " 10:00:02"},
		"dates below":            {log: "2025-03-31 10:00:00 a ⏎   2031-01-05 03:04:05 ⏎ Date: 5 Jan 2031 03:04:05 ⏎ 2025-03-31 10:00:01 b", want: two},
		"a date in brackets":     {log: "[2025-03-31 10:00:00] a ⏎ Caused by: bad [2031-01-05 03:04:05] ⏎ [2025-03-31 10:00:01] b", want: two},
		"below a level":          {log: "INFO 2025-03-31 10:00:00 a ⏎ Expires: 2031-01-05 03:04:05 ⏎  WARN 2025-03-31 10:00:01 b", want: two},
		"indented alike":         {log: "ERROR 2025-03-31 10:00:00 a ⏎   expires 2031-01-05 03:04:05 ⏎   INFO 2025-03-31 10:00:01 b", want: two},
		"many dates below":       {log: "INFO 2025-03-31 10:00:00" + strings.Repeat(" ⏎   due: 2031-01-05 03:04:05", 5) + " ⏎ INFO 2025-03-31 10:00:01", want: two},
		"a date alone below":     {log: "2025-03-31 10:00:00 a ⏎ 2031-01-05 is due ⏎ 2025-03-31 10:00:01 b", want: two},
		"many numbers below":     {log: "2025-03-31 10:00:00 a" + strings.Repeat(" ⏎  1 row", 20) + " ⏎ 2025-03-31 10:00:01 b", want: two},
	})
}

func TestTheLayoutIsChosenFromManyLines(t *testing.T) {
	const two = "2025-03-31 10:00:00 10:00:01"
	checkLogs(t, map[string]logCase{
		"an odd first line": {log: "12:00:00 starting ⏎ 2025-03-31 10:00:00 a ⏎ 2025-03-31 10:00:01 b", want: two},
		"a number first":    {log: "3 workers ⏎ 2025-03-31 10:00:00 a", want: "2025-03-31 10:00:00"},
		"a title":           {log: "#Date: 2025-01-01 00:00:00 ⏎ 2025-03-31 10:00:00 a ⏎ 2025-03-31 10:00:01 b", want: two},
		"two programs":      {log: "Mar 31 10:00:00 a ⏎ Mon Mar 31 10:00:01.000 b", want: two},
		"errors and access": {log: "2025/03/31 10:00:00 [error] a ⏎ ::1 - - [31/Mar/2025:12:00:01 +0200] b", want: two},
		"several services": {
			log:  "a | 2025-03-31 10:00:00 ⏎ b | 1:M 31 Mar 2025 10:00:01 ⏎ a | 2025-03-31 10:00:02 ⏎ b | 1:M 31 Mar 2025 10:00:03 ⏎ a | 2025-03-31 10:00:04",
			want: two + " 10:00:02 10:00:03 10:00:04",
		},
		"far dates below":  {log: "2025-03-31 10:00:00 a ⏎ due 2031-01-05 03:04:05 ⏎ 2025-03-31 10:00:01 b ⏎ due 2031-01-05 03:04:05", want: two},
		"names of threads": {log: "[main] 2025-03-31 10:00:00 a ⏎ [pool 1 thread 2] 2025-03-31 10:00:01 b", want: two},
		"padded ids":       {log: "10234 10:00:00 a ⏎   977 10:00:01 b", want: "1970-01-01 10:00:00 10:00:01"},
		"days of months":   {log: "30 Mar 2025 12:00:01 a ⏎ 01 Apr 2025 12:00:01 b", want: "2025-03-30 12:00:01 2025-04-01 12:00:01"},
		"unpadded":         {log: "20250331-9:5:7:6|a ⏎ 20250331-9:5:7:45|b ⏎ 20250331-9:5:17:120|c", want: "2025-03-31 09:05:07.006 09:05:07.045 09:05:17.12"},
		"tenth decimal":    {log: "2025-03-31T10:00:00.1234567891Z a", want: "2025-03-31 10:00:00.123456789"},
	})
}

func TestZones(t *testing.T) {
	berlin, shanghai := Options{Zone: zone("Europe/Berlin")}, Options{Zone: zone("Asia/Shanghai")}
	checkLogs(t, map[string]logCase{
		"summer and winter": {log: "2025-10-26 02:59:00.000 CEST a ⏎ 2025-10-26 02:01:00.000 CET b", want: "2025-10-26 00:59:00 01:01:00"},
		"one clear offset":  {log: "2025-03-31 10:00:00 a ⏎ 2025-03-31 12:00:01 +02:00 b", want: "2025-03-31 10:00:00 10:00:01"},
		"a city":            {log: "[26-Oct-2025 02:59:00 Europe/Berlin] a ⏎ [26-Oct-2025 02:01:00 Europe/Berlin] b", want: "2025-10-26 00:59:00 01:01:00"},
		"CST beside CDT":    {log: "2025-03-09 01:59:00 CST a ⏎ 2025-03-09 03:00:00 CDT b", want: "2025-03-09 07:59:00 08:00:00"},
		"CST in China":      {"2025-03-31 18:00:00 CST a ⏎ 2025-03-31 10:00:01 UTC b", shanghai, "2025-03-31 10:00:00 10:00:01"},
		"its own wins":      {"2025-03-31T10:00:00Z a", berlin, "2025-03-31 10:00:00"},
		"a missing hour":    {"2025-03-30 01:59:00 a ⏎ 2025-03-30 03:00:00 b", berlin, "2025-03-30 00:59:00 01:00:00"},
		"a repeated hour":   {"Oct 26 02:59:00 a ⏎ Oct 26 02:01:00 b ⏎ Oct 26 03:00:00 c", Options{Zone: berlin.Zone, Year: 2025}, "2025-10-26 00:59:00 01:01:00 02:00:00"},
		"late in that hour": {
			"2025-10-26 02:30:01 ⏎ 2025-10-26 02:29:59 ⏎ 2025-10-26 02:00:01 ⏎ 2025-10-26 02:59:59 ⏎ 2025-10-26 02:00:02 ⏎ 2025-10-26 02:58:00",
			berlin, "2025-10-26 00:30:01 00:29:59 01:00:01 00:59:59 01:00:02 01:58:00",
		},
		"a zone within a minute": {log: "2025-03-31T10:00:00 a ⏎ 2025-03-31T10:00:01+02:00 b ⏎ 2025-03-31T10:00:02+02:30 c", want: "2025-03-31 10:00:00 08:00:01 07:30:02"},
	})
}

func TestTimesWithNoYearOrNoDate(t *testing.T) {
	afterMidnight := Options{Near: time.Date(2023, time.April, 18, 0, 0, 30, 0, time.UTC)}
	checkLogs(t, map[string]logCase{
		"New Year":        {log: "Dec 31 23:59:59 ⏎ Jan  1 00:00:01 ⏎ Dec 31 23:59:58", want: "2024-12-31 23:59:59 2025-01-01 00:00:01 2024-12-31 23:59:58"},
		"quiet months":    {log: "Apr  9 08:00:00 ⏎ Nov 20 08:00:00 ⏎ Jul 17 08:00:00", want: "2024-04-09 08:00:00 2024-11-20 08:00:00 2025-07-17 08:00:00"},
		"an older file":   {log: "Mar 31 08:00:00 ⏎ Feb  1 08:00:00", want: "2025-03-31 08:00:00 2025-02-01 08:00:00"},
		"a leap day":      {log: "Feb 29 20:00:00 a ⏎ Mar  1 01:00:00 b", want: "2024-02-29 20:00:00 2024-03-01 01:00:00"},
		"a later one":     {log: "Mar  1 01:00:00 b ⏎ Feb 29 20:00:00 a", want: "2024-03-01 01:00:00 2024-02-29 20:00:00"},
		"a given year":    {"Dec 31 23:59:59 ⏎ Jan  1 00:00:01", Options{Year: 2019}, "2019-12-31 23:59:59 2020-01-01 00:00:01"},
		"a year nearby":   {"Dec 31 23:59:59", afterMidnight, "2022-12-31 23:59:59"},
		"a day nearby":    {"23:59:52 a", afterMidnight, "2023-04-17 23:59:52"},
		"a line's year":   {log: "2019-06-01 10:00:00 a ⏎ Jun  1 10:00:01 b", want: "2019-06-01 10:00:00 10:00:01"},
		"midnight":        {log: "23:59:59 ⏎ 00:00:01 ⏎ 23:59:58", want: "1970-01-01 23:59:59 1970-01-02 00:00:01 1970-01-01 23:59:58"},
		"a quiet day":     {log: "07:00:00 ⏎ 22:00:00", want: "1970-01-01 07:00:00 22:00:00"},
		"a day by chance": {log: "04/03/2025 23:00:00 ⏎ 05/03/2025 01:00:00", want: "2025-03-04 23:00:00 2025-03-05 01:00:00"},
	})
}

func TestShuffledLinesStayInOneYearOrDay(t *testing.T) {
	for layout, span := range map[string]time.Duration{time.Stamp: 300 * oneDay, time.TimeOnly: oneDay} {
		random := rand.New(rand.NewPCG(1, 2))
		var log string
		var want []time.Time
		for range 300 {
			at := time.Date(2023, time.January, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(random.Int64N(int64(span)))).Truncate(time.Second)
			log, want = log+at.Format(layout)+" a\n", append(want, at)
		}
		got, _, err := readLog(log, Options{Near: want[0]})
		checkTimes(t, layout, got, err, want)
	}
}

func TestALeapSecondKeepsItsPlace(t *testing.T) {
	got, _, err := readLog(lines("2016-12-31T23:59:59.999Z ⏎ 2016-12-31T23:59:60Z ⏎ 2016-12-31T23:59:60.5Z ⏎ 2016-12-31T23:59:60.999999999Z ⏎ 2017-01-01T00:00:00Z"), Options{})
	if err != nil || !slices.IsSortedFunc(got, time.Time.Compare) || len(slices.Compact(got)) != 5 {
		t.Errorf("got %s, %v", spelled(got), err)
	}
}

// On a pipe, the sample may be a single line.
func TestWhatComesAfterTheSampleKeepsItsGaps(t *testing.T) {
	for log, gaps := range map[string][]time.Duration{
		"Feb 28 23:00:00 ⏎ Feb 29 01:00:00 ⏎ Mar  1 01:00:00":             {2 * time.Hour, oneDay},
		"04/03/2025 23:00:00 ⏎ 05/03/2025 01:00:00 ⏎ 13/03/2025 01:00:00": {2 * time.Hour, 8 * oneDay},
		"03/04/2025 23:00:00 ⏎ 03/05/2025 01:00:00 ⏎ 03/13/2025 01:00:00": {2 * time.Hour, 8 * oneDay},
		"23/04/30 23:00:00 ⏎ 23/05/01 01:00:00":                           {2 * time.Hour},
	} {
		first, _, _ := strings.Cut(log, " ⏎ ")
		got, _, err := readLogFrom(lines(first), lines(log), Options{})
		for i, gap := range gaps {
			if err != nil || got[i+1].Sub(got[i]) != gap {
				t.Errorf("%s: got %s, %v", log, spelled(got), err)
			}
		}
	}
	const misread = "01/03/2025 10:00:00 ⏎ 05/03/2025 10:00:00 ⏎ 13/03/2025 10:00:00"
	if _, _, err := readLogFrom("01/03/2025 10:00:00\n", lines(misread), Options{}); !IsAmbiguous(err) {
		t.Errorf("got %v", err)
	}
}

func TestWhatCannotBeReadIsRefused(t *testing.T) {
	for log, c := range map[string]struct {
		want        string
		isAmbiguous bool
	}{
		"01/02/2025 10:00:00 a ⏎ 02/01/2025 10:00:00 b":           {"month-day-year, or day-month-year; say which with --time-format", true},
		"2025-03-31 10:00:00 CST a ⏎ 2025-03-31 10:00:01 UTC b":   {`"CST" is not certain; say where that is with --zone`, true},
		"2025-03-31T10:00:00Z a ⏎ 2025-03-31 10:00:01 IST b":      {`"IST"`, true},
		"31 mars 2025 10:00:00 a ⏎ 1 avr. 2025 09:00:00 b":        {"--time-format", true},
		"okt 31 10:00:00 host a ⏎ okt 31 10:00:01 host b":         {"--time-format", true},
		"31Mar2025 10:00:00 a":                                    {"--time-format", true},
		"10:00:00 31/03/25 a":                                     {"--time-format", true},
		"Mon 10:00:00 a":                                          {"--time-format", true},
		"2025-03-31 INFO 10:00:00 a":                              {`only "2025-03-31" is understood`, true},
		"2025-090 10:00:00 a ⏎ 2025-091 09:00:00 b":               {"--time-format", true},
		"2025-02-28 10:00:00 a ⏎ 2025-02-31 10:00:00 b":           {`"2025-02-31 10:00:00" is a day that the calendar does not have`, false},
		"2025-02-28 10:00:00 a ⏎ 0001-01-01 00:00:00 b":           {"is not between the years 1678 and 2261", false},
		"2025-02-28 10:00:00 a" + strings.Repeat(" ⏎ no time", 5): {`most lines have no time, such as "no time"`, false},
	} {
		if _, _, err := readLog(lines(log), Options{}); err == nil || !strings.Contains(err.Error(), c.want) || IsAmbiguous(err) != c.isAmbiguous {
			t.Errorf("%s: got %v", log, err)
		}
	}
}

func TestStackTracesAreOrdinary(t *testing.T) {
	for _, trace := range []string{
		"java.lang.Error: a\n\tat b\n\tat c\nCaused by: d\n\tat e\n\t... 3 more\n",
		"Traceback (most recent call last):\n  File \"a\", line 1\n    b()\nValueError: c\n",
		"panic: a\n\ngoroutine 1 [running]:\n" + strings.Repeat("main.b()\n\t/b.go:1 +0x1\n", 9),
		"SEVERE: a\n",
		"{\n  \"a\": 1\n}\n",
	} {
		if got, l, err := readLog(strings.Repeat("2025-03-31 10:00:00 failed\n"+trace, 20), Options{}); err != nil || len(got) != 20 || l.IsSparse {
			t.Errorf("%q: got %d times, %v", trace, len(got), err)
		}
	}
}

func TestWhatTheTimesShow(t *testing.T) {
	for log, want := range map[string]Shows{
		"2025-03-31T10:00:00Z":                      {Zone: true, Year: true, Date: true},
		"2025-03-31 10:00:00":                       {Year: true, Date: true},
		"03/03/2025 10:00:00":                       {Year: true, Date: true},
		"Mar 31 10:00:00":                           {Date: true},
		"10:00:00":                                  {},
		"2025-03-31 10:00:00 CST":                   {Zone: true, Year: true, Date: true, Doubt: `"CST" is taken for UTC-06:00`, GuessedZone: "CST"},
		"03/04/2025 10:00:00":                       {Year: true, Date: true, Doubt: "--time-format"},
		"03/04/2025 10:00:00 ⏎ 03/09/2025 10:00:00": {Year: true, Date: true, Doubt: "--time-format", GapsAreInDoubt: true},
	} {
		_, l, err := readLog(lines(log), Options{})
		got := l.Shows()
		if want.Doubt != "" && strings.Contains(got.Doubt, want.Doubt) {
			got.Doubt = want.Doubt
		}
		got.DateOrders = nil
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", log, got, err)
		}
	}
}

func TestNumbersAreTimesWhereNoDateFollows(t *testing.T) {
	for log, want := range map[string]string{
		"17 a ⏎ \tat b ⏎ -2.5 c":    "17 -2.5",
		"0.0000003 b ⏎ 0.0000001 a": "0.0000003 0.0000001",
		"[    1.500000] a ⏎ <6>[   12.250000] clock 2031-01-05 03:04:05 ⏎ [   13.0] c": "1.500000 12.250000 13.0",
		"1 on 2031-01-05 03:04:05 ⏎ 2 b ⏎ 3 c":                                         "1 2 3",
		"1743429909.250    180 192.0.2.1 TCP_MISS/200 ⏎ 404 not found":                 "1743429909.250",
		"1743429909.25 took 00:00:05 until 2031-01-05 03:04:05":                        "1743429909.25",
		`1743429909 {"at":"2031-01-05T03:04:05Z"}`:                                     "1743429909",
		"4101 1743429909.250000 close(6) ⏎ 977 1743429909.5 a":                         "1743429909.250000 1743429909.5",
		"type=SYSCALL msg=audit(1743429909.250:24287): a":                              "1743429909.250",
		"level=info ts=1743429909250 msg=a":                                            "1743429909250",
		"7 job took 00:00:05 ⏎ 8 job took 00:00:02":                                    "7 8",
		"100101 123456 ⏎ 100102 999999 ⏎ 100103 999999":                                "100101 100102 100103",
		"7 order 1743429909 ⏎ 8 order 1743429901":                                      "7 8",
	} {
		l := FindLog(lines(log), Options{})
		if l == nil || !l.IsNumeric {
			t.Errorf("%s: got %+v", log, l)
			continue
		}
		var got []string
		for line := range strings.Lines(lines(log)) {
			got = append(got, l.Number(line))
		}
		if strings.Join(strings.Fields(strings.Join(got, " ")), " ") != want {
			t.Errorf("%s: got %q", log, got)
		}
	}
	if l := FindLog("0.5 a\n0.0000003 b\n", Options{}); l.Decimals != 7 {
		t.Errorf("got %d decimals", l.Decimals)
	}
}

func TestOtherTextIsNoLog(t *testing.T) {
	for _, text := range []string{"", "a b", `{"ts":"2025-03-31T10:00:00Z"}`, "link 00:11:22:33:44:55", "12:00 lunch", "2025-03-31 10h00 a", "a-2025-03-31T10:00:00.log"} {
		if l := FindLog(lines(text), Options{}); l != nil {
			t.Errorf("%q: got %s", text, l.Describe())
		}
	}
}

func TestALayoutFromTheUser(t *testing.T) {
	checkLogs(t, map[string]logCase{
		"day first":   {"a 01/02/2025 10:00:00 ⏎ b 02/01/2025 10:00:00", Options{Format: "%d/%m/%Y %T"}, "2025-02-01 10:00:00 2025-01-02 10:00:00"},
		"day of year": {"2025-090 10h00 a ⏎ \tat b", Options{Format: "%Y-%j %Hh%M"}, "2025-03-31 10:00:00"},
		"whole":       {"31.3.25 1:00:00.123456789 pm CEST", Options{Format: "%d.%m.%y %I:%M:%S.%f %p %Z"}, "2025-03-31 11:00:00.123456789"},
		"an offset":   {"20250331120000+0200", Options{Format: "%Y%m%d%H%M%S%z"}, "2025-03-31 10:00:00"},
		"no year":     {"29 Feb 10h ⏎ 1 Mar 09h", Options{Format: "%e %b %Hh"}, "2024-02-29 10:00:00 2024-03-01 09:00:00"},
		"no date":     {"23h59 ⏎ 00h01", Options{Format: "%Hh%M"}, "1970-01-01 23:59:00 1970-01-02 00:01:00"},
		"since 1970":  {"a@1743415200.5", Options{Format: "@%s.%f", Zone: zone("Asia/Tokyo")}, "2025-03-31 10:00:00.5"},
		"a regex":     {"2031-01-05 03:04:05 sent=2025-03-31T10:00:00Z ⏎ other", Options{Regex: `sent=(\S+)`}, "2025-03-31 10:00:00"},
		"both":        {"11h11 at 10h00", Options{Regex: `at .*`, Format: "%Hh%M"}, "1970-01-01 10:00:00"},
	})
	if l := FindLog("7 t=15.5 a\n", Options{Regex: `t=(\S+)`}); l == nil || !l.IsNumeric || l.Number("8 t=16 b\n") != "16" {
		t.Errorf("a regex for a number: got %+v", l)
	}
	if _, _, err := readLog("31/02/2025\n", Options{Format: "%d/%m/%Y"}); err == nil || !strings.Contains(err.Error(), "calendar") {
		t.Errorf("31 February: got %v", err)
	}
	for flag, options := range map[string]Options{"--time-format has": {Format: "%Q"}, "no field": {Format: "2006-01-02"}, "--time-regex": {Regex: "("}, "--year": {Year: 25}} {
		if err := options.Check(); err == nil || !strings.Contains(err.Error(), flag) {
			t.Errorf("%+v: got %v", options, err)
		}
	}
}

func TestCut(t *testing.T) {
	for text, want := range map[string][2]string{
		"[2025-03-31 10:00:00] ":       {"2025-03-31 10:00:00", ""},
		"2025-03-31T10:00:00Z sent: ":  {"2025-03-31T10:00:00Z", "sent"},
		"INFO Mar 31 10:00:00 - got: ": {"Mar 31 10:00:00", "INFO got"},
		"[1743429909.25] ":             {"1743429909.25", ""},
		"reconnecting ":                {"", "reconnecting"},
	} {
		if at, words := NewCutter(Options{}).Cut(text); [2]string{at, words} != want {
			t.Errorf("%q: got %q and %q", text, at, words)
		}
	}
}
