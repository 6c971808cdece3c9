package trace

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// wiresharkDate ends with a zone: an offset, an abbreviation, or on Windows a whole name.
var wiresharkDate = regexp.MustCompile(`^([A-Z]{3} +\d\d?, \d{4} [\d:.,]+) *(.*)$`)

// zoneHours has the abbreviations that mean one thing. CST, IST and BST do not.
var zoneHours = map[string]time.Duration{
	"": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11,
	"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7,
}

// namedZones reads dates as Wireshark writes them. Package time would take any name but the local zone's for UTC.
type namedZones struct {
	first     string
	hasFirst  bool
	isUnknown bool // the first is read as UTC
}

func (z *namedZones) parse(text string) (time.Time, error) {
	parts := wiresharkDate.FindStringSubmatch(text)
	if parts == nil {
		return time.Time{}, errDate
	}
	date, err := time.Parse("Jan _2, 2006 15:04:05", parts[1])
	if err != nil {
		return time.Time{}, errDate
	}
	zone := parts[2]
	if half, _, _ := strings.Cut(zone, " "); half == "AM" || half == "PM" {
		return time.Time{}, errors.New("is on a 12-hour clock; write it like 2025-03-31 14:05:09.250")
	}
	offset, isKnown := zoneOffset(zone)
	if !z.hasFirst {
		z.first, z.hasFirst, z.isUnknown = zone, true, !isKnown
	}
	if zone != z.first && (z.isUnknown || !isKnown) {
		return time.Time{}, fmt.Errorf("is in another zone than the first row's %s, by an unknown offset; export times since 1970, such as frame.time_epoch", quote(z.first))
	}
	return date.Add(-offset), nil
}

func zoneOffset(zone string) (offset time.Duration, isKnown bool) {
	if hours, isKnown := zoneHours[zone]; isKnown {
		return hours * time.Hour, true
	}
	c := cursor{text: zone}
	offset = c.zone()
	return offset, c.at == len(zone) && len(zone) >= len("+00")
}
