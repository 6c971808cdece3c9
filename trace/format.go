package trace

// format cuts text into records. The output of a tool needs no format of its own, but a dialect.
type format interface {
	// next overwrites r, or returns io.EOF. Any other error ends the input too.
	next(r *record) error
}

// record is a row, or text that stands between rows.
type record struct {
	raw      string   // as it is in the input
	line     int      // at which it starts
	cells    []string // nil unless it is a row; valid until the next record
	isHeader bool
	fault    error // why text that should be a row is none
}
