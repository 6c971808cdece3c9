package number

import (
	"strconv"
	"strings"
)

// UnitDigits gives each unit of time as a power of ten nanoseconds.
var UnitDigits = map[string]int{
	"s": 9, "sec": 9, "secs": 9, "seconds": 9,
	"ms": 6, "msec": 6, "millis": 6, "milliseconds": 6,
	"us": 3, "µs": 3, "μs": 3, "usec": 3, "micros": 3, "microseconds": 3,
	"ns": 0, "nsec": 0, "nanos": 0, "nanoseconds": 0,
}

// UnitSince1970 returns the unit in which a number is a date from 2001 to 2065, if there is one.
func UnitSince1970(cell string) string {
	whole, _, _ := strings.Cut(strings.Replace(cell, ",", ".", 1), ".")
	if !allDigits(whole) || whole < "1" || whole >= "3" {
		return ""
	}
	return map[int]string{10: "s", 13: "ms", 16: "us", 19: "ns"}[len(whole)]
}

// Decimals returns how many digits a number would have after its decimal mark, if it were written out with no exponent.
func Decimals(text string) int {
	mantissa, exponent, _ := strings.Cut(strings.ToLower(text), "e")
	power, _ := strconv.Atoi(exponent) // 0 if there is none
	decimals := 0
	if mark := strings.LastIndexAny(mantissa, ".,"); mark >= 0 {
		decimals = len(mantissa) - mark - 1
	}
	return max(decimals-power, 0)
}
