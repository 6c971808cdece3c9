//go:build unix

package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// smallCase has lines between ⏎, and files between ‖. The files are named 1, 2 and so on.
type smallCase struct {
	input   string
	flags   string
	zone    string // the local one; UTC if empty
	written string // the day on which the files were last changed
	want    string // if empty, the lines that end in a, b, c and so on, in that order
	said    string // a part of standard error
	fails   bool
}

func lines(text string) string {
	if strings.HasSuffix(text, "\r") {
		return text
	}
	return strings.ReplaceAll(text, " ⏎ ", "\n") + "\n"
}

func (c smallCase) wanted() string {
	if c.fails {
		return ""
	}
	if c.want != "" {
		return lines(c.want)
	}
	all := slices.Collect(strings.Lines(lines(strings.ReplaceAll(c.input, " ‖ ", " ⏎ "))))
	letter := func(line string) string {
		line = strings.TrimRight(line, "\"}\n")
		return line[len(line)-1:]
	}
	slices.SortStableFunc(all, func(a, b string) int { return cmp.Compare(letter(a), letter(b)) })
	return strings.Join(all, "")
}

// check sorts the files in both orders, whole and as a stream, and with the first on a pipe.
func (c smallCase) check(t *testing.T) {
	t.Parallel()
	dir, contents := t.TempDir(), strings.Split(c.input, " ‖ ")
	written, err := time.Parse(time.DateOnly, cmp.Or(c.written, "2026-12-01"))
	var names []string
	for i, content := range contents {
		names = append(names, fmt.Sprint(i+1))
		path := filepath.Join(dir, names[i])
		if err := cmp.Or(err, os.WriteFile(path, []byte(lines(content)), 0o600), os.Chtimes(path, written, written)); err != nil {
			t.Fatal(err)
		}
	}
	runs := [][]string{names, append([]string{"--max-wait=0"}, names...)}
	if len(names) > 1 && c.want == "" {
		reversed := slices.Clone(names)
		slices.Reverse(reversed)
		runs = append(runs, reversed, append([]string{"-"}, names[1:]...), append([]string{"--max-wait=0", "-"}, names[1:]...))
	}
	for _, args := range runs {
		var stderr strings.Builder
		command := exec.Command("reseq", slices.Concat([]string{"sort"}, strings.Fields(c.flags), args)...)
		command.Dir, command.Env = dir, append(os.Environ(), "TZ="+cmp.Or(c.zone, "UTC"))
		command.Stdin, command.Stderr = strings.NewReader(lines(contents[0])), &stderr
		got, err := command.Output()
		if string(got) != c.wanted() || (err != nil) != c.fails || !strings.Contains(stderr.String(), c.said) {
			t.Errorf("%v: got %q, want %q; %v\n%s", args, got, c.wanted(), err, &stderr)
		}
	}
}

func TestSortOfSmallInputs(t *testing.T) {
	for name, c := range map[string]smallCase{
		"summer time ends":        {input: "2025-10-26 02:59:00.000 CEST a ⏎ 2025-10-26 02:01:00.000 CET b"},
		"a repeated hour":         {input: "Oct 26 02:59:00 a ⏎ Oct 26 02:01:00 b ⏎ Oct 26 03:00:00 c", flags: "--zone Europe/Berlin", written: "2025-11-01"},
		"a message like a zone":   {input: "2025-03-31 10:00:00 a ⏎ 2025-03-31 10:00:01 +1000 credits b"},
		"a process id first":      {input: "7:M 31 Mar 2025 12:00:01.000 * a ⏎ 9:C 31 Mar 2025 12:00:02.000 * b ⏎ 7:M 31 Mar 2025 12:00:03.000 * c"},
		"an address first":        {input: "2001:db8::1 - - [31/Mar/2025:12:00:02 +0000] b ⏎ 10.0.0.1 - - [31/Mar/2025:12:00:03 +0000] c ⏎ 2001:db8::1 - - [31/Mar/2025:12:00:01 +0000] a"},
		"the day first":           {input: "30 Mar 2025 12:00:01 a ⏎ 01 Apr 2025 12:00:01 b"},
		"an odd first line":       {input: "12:00:00 starting ⏎ 2025-01-01 00:00:03 b ⏎ 2025-01-01 00:00:01 a", want: "12:00:00 starting ⏎ 2025-01-01 00:00:01 a ⏎ 2025-01-01 00:00:03 b"},
		"an odd first object":     {input: `{"ts":1743429903,"file":{"pos":7},"m":"c"} ⏎ {"ts":1743429902,"m":"b"} ⏎ {"ts":1743429901,"m":"a"}`},
		"a leap day with no year": {input: "Feb 29 20:00:00 a ⏎ Mar  1 01:00:00 b", written: "2025-06-01"},
		"a leap second":           {input: "2016-12-31T23:59:60.5Z a ⏎ 2017-01-01T00:00:00.2Z b"},
		"an offset of minutes":    {input: "2025-03-31T10:00:00Z b ⏎ 2025-03-31T10:10:00+00:20 a"},
		"seven decimals":          {input: "0.0000003 b ⏎ 0.0000001 a"},
		"seven in a table":        {input: "time,v ⏎ 0.0000003,b ⏎ 1e-07,a", want: "time,v ⏎ 1e-07,a ⏎ 0.0000003,b"},
		"seven in one of two":     {input: "0.0000003 b ⏎ 0.0000001 a ⏎ 2 d ‖ 1.5 c"},
		"rows with no time": {
			input: "ts,v ⏎ ,no clock yet ⏎ 1743429909,b ‖ ts,v ⏎ ,no clock yet ⏎ 1743429908,a",
			want:  "ts,v ⏎ ,no clock yet ⏎ ,no clock yet ⏎ 1743429908,a ⏎ 1743429909,b",
		},
		"Latin-1 and bare returns": {input: "key,seq\rm\xe4x,1\rm\xf6x,1\rm\xe4x,2\rm\xf6x,2\r", flags: "--unique --first 1", want: "key,seq ⏎ m\xe4x,1 ⏎ m\xf6x,1 ⏎ m\xe4x,2 ⏎ m\xf6x,2"},
		"the output of tail": {
			input: "==> a.log <== ⏎ 2025-03-31 10:00:01 a ⏎ 2025-03-31 10:00:03 c ⏎  ⏎ ==> b.log <== ⏎ 2025-03-31 10:00:02 b",
			want:  "==> a.log <== ⏎ 2025-03-31 10:00:01 a ⏎  ⏎ ==> b.log <== ⏎ 2025-03-31 10:00:02 b ⏎  ⏎ ==> a.log <== ⏎ 2025-03-31 10:00:03 c",
		},
	} {
		t.Run(name, c.check)
	}
}

func TestSortOfTimesAcrossInputs(t *testing.T) {
	const zoneless, zoned = "2025-03-31 12:00:01,000 a ⏎ 2025-03-31 12:00:03,000 c", "2025-03-31T12:00:02+02:00 b"
	const chinese = "2025-03-31 18:00:01 CST a ⏎ 2025-03-31 18:00:03 CST c"
	for name, c := range map[string]smallCase{
		"local time":            {input: zoneless + " ‖ " + zoned, zone: "Europe/Berlin", said: "local time (CEST)"},
		"local within one":      {input: zoneless + " ⏎ " + zoned, zone: "Europe/Berlin", said: "local time (CEST)"},
		"a zone for all":        {input: zoneless + " ‖ " + zoned, zone: "Asia/Tokyo", flags: "--zone Europe/Berlin"},
		"a zone for one":        {input: zoneless + " ‖ 2025-03-31 19:00:02 b", zone: "Europe/Berlin", flags: "--zone 2=Asia/Tokyo"},
		"no zone at all":        {input: "2025-03-30 02:30:00 a ‖ 2025-03-30 03:10:00 b", zone: "Europe/Berlin"},
		"CST alone":             {input: chinese + " ‖ 2025-03-31 18:00:02 CST b"},
		"CST beside another":    {input: chinese + " ‖ " + zoned, fails: true, said: "--zone"},
		"CST far from another":  {input: chinese + " ‖ 2025-04-03T12:00:02Z d"},
		"CST with its zone":     {input: chinese + " ‖ " + zoned, flags: "--zone Asia/Shanghai"},
		"day or month":          {input: "03/04/2025 10:00:00 a ‖ 04/03/2025 10:00:00 b", fails: true, said: "--time-format"},
		"either, and a date":    {input: "03/04/2025 10:00:00 a ‖ 2025-03-20 10:00:00 b", fails: true, said: "--time-format"},
		"either, the same day":  {input: "03/04/2025 10:00:00 a ⏎ 03/04/2025 10:00:02 c ‖ 03/04/2025 10:00:01 b"},
		"either, at midnight":   {input: "12/04/2025 23:59:00 a ‖ 13/04/2025 00:01:00 b", said: "12 April 2025"},
		"a format for one":      {input: "03/04/2025 10:00:00 b ‖ 2025-03-20 10:00:00 a", flags: "--time-format=%d/%m/%Y%t%H:%M:%S"},
		"a year for one":        {input: "Apr 18 09:00:01 b ‖ Apr 18 09:00:02 a ‖ 2023-04-18T09:00:03Z c", flags: "--year 2=2021"},
		"late in a long log":    {input: "Nov 18 09:00:00 c ‖ 2023-01-02T00:00:00Z a ⏎ 2023-07-01T00:00:00Z b ⏎ 2023-12-30T00:00:00Z d"},
		"late in a long day":    {input: "20:00:00 c ‖ 06:00:00 a ⏎ 13:00:00 b ⏎ 23:00:00 d"},
		"no date beside one":    {input: "00:00:01 b ‖ 2023-04-18T23:59:59Z a ⏎ 2023-04-19T00:00:02Z c"},
		"a new year":            {input: "Jan  1 00:00:01 b ‖ Dec 31 23:59:59 a"},
		"months of rotation":    {input: "Oct  1 00:00:00 d ‖ Jan  1 00:00:00 a ⏎ Mar  1 00:00:00 b ‖ Jun  1 00:00:00 c ⏎ Aug  1 00:00:00 c"},
		"a wrong year first":    {input: "Apr 18 09:00:02 c ‖ 2001-04-18T09:00:00Z a ⏎ 2023-04-18T09:00:01Z b ⏎ 2023-04-18T09:00:03Z d"},
		"a clock not yet set":   {input: "Oct  5 09:00:00 a ⏎ Jan  1 00:00:07 e ⏎ Oct  5 09:00:02 c ‖ 2023-10-05T09:00:01Z b ⏎ 2023-10-05T09:00:03Z d"},
		"hosts with counters":   {input: `{"seq":1,"ts":1743429901,"m":"a"} ⏎ {"seq":2,"ts":1743429902,"m":"b"} ‖ {"seq":1,"ts":1743429903,"m":"c"}`, said: "a counter of its own"},
		"counters far apart":    {input: `{"seq":70,"ts":1743429901,"m":"a"} ⏎ {"seq":71,"ts":1743429903,"m":"c"} ‖ {"seq":5,"ts":1743429902,"m":"b"}`},
		"journald":              {input: `{"__SEQNUM":"9","__REALTIME_TIMESTAMP":"1743429901000000","MESSAGE":"a"} ‖ {"__SEQNUM":"2","__REALTIME_TIMESTAMP":"1743429902000000","MESSAGE":"b"}`},
		"one counter, two ways": {input: `{"seq":1,"ts":1743429905,"m":"a"} ⏎ {"seq":3,"ts":1743429906,"m":"c"} ‖ {"seq":2,"ts":1743429901,"m":"b"}`},
		"one counter, two feeds": {
			input: `{"seq":1,"ts":1743429901,"m":"a"} ⏎ {"seq":2,"ts":1743429902,"m":"b"} ‖ {"seq":1,"ts":1743429903,"m":"a"}`,
			want:  `{"seq":1,"ts":1743429901,"m":"a"} ⏎ {"seq":1,"ts":1743429903,"m":"a"} ⏎ {"seq":2,"ts":1743429902,"m":"b"}`,
		},
		"three formats": {
			input: `2025-03-31T14:05:03Z c ‖ {"seq":1,"ts":1743429902,"m":"b"} ‖ time,m ⏎ 2025-03-31T14:05:01Z,a`,
			want:  `time,m ⏎ 2025-03-31T14:05:01Z,a ⏎ {"seq":1,"ts":1743429902,"m":"b"} ⏎ 2025-03-31T14:05:03Z c`,
		},
		"a column for one":      {input: `2025-03-31T14:05:03Z b ‖ {"sent":1743429902,"m":"a"}`, flags: "--time sent"},
		"two tables beside one": {input: "2025-03-31T14:05:03Z c ‖ ts,m ⏎ 1743429902,b ‖ m,ts ⏎ a,1743429901", want: "-", fails: true, said: "the same columns"},
	} {
		t.Run(name, c.check)
	}
}

func TestSortNamesADayThatDoesNotExist(t *testing.T) {
	command := exec.Command("reseq", "sort")
	command.Stdin = strings.NewReader(lines("2025-02-31 10:00:00 a ⏎ 2025-03-02 10:00:00 b"))
	if output, err := command.CombinedOutput(); err == nil || !strings.Contains(string(output), "a day that the calendar does not have") {
		t.Errorf("got %v: %s", err, output)
	}
}
