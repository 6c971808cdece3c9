// Package trace reads recorded streams: tables, JSON, text logs, the output of some tools, and packet captures.
//
// [Open] finds the format by the content, compressed or not, and the columns by their names and their first values.
// [Reader.Next] then gives one row at a time, in constant memory. [Collect] instead gathers all rows into a [Trace],
// and puts them in order of arrival.
//
// Rows are ordered by position if a column has a usual name for that, and its values behave as a counter. With no
// such column they are ordered by time. Whatever is taken for granted is said in a note. Where the input leaves two readings,
// the error names the flag of the reseq command that settles it, and [Options] has a field for each such flag.
package trace
