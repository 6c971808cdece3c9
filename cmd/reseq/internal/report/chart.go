package report

import (
	"fmt"
	"strings"
)

// chart is drawn by chart.tmpl. Its places are percentages and its sizes pixels,
// so that it fills any width while its text stays the same size.
type chart struct {
	Name           string // of its file
	Title, Reading string
	Height         int
	X, Y           axis
	Series         []series
}

// style tells series apart by colour (Okabe and Ito's, safe for colour-blind readers), by dashes and by mark.
type style struct {
	Color, Dashes string
	Mark          string // a path around the origin
}

const (
	circle   = "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0z"
	square   = "M-3.6-3.6h7.2v7.2h-7.2z"
	triangle = "M0-5L4.8 3.6H-4.8z"
	diamond  = "M0-5L5 0L0 5L-5 0z"
	star     = "M0-11L2.8-3.9L10.5-3.4L4.6 1.5L6.5 8.9L0 4.8L-6.5 8.9L-4.6 1.5L-10.5-3.4L-2.8-3.9z"
	cross    = "M-2-6h4v4h4v4h-4v4h-4v-4h-4v-4h4z"
)

var (
	styles     = []style{{"#0072b2", "none", circle}, {"#d55e00", "7 3", square}, {"#009e73", "2 3", triangle}, {"#666666", "9 3 2 3", diamond}}
	chosenMark = style{Color: "#111111", Mark: star}
	limitMark  = style{Color: "#cc79a7", Mark: cross}
	ruleStyle  = style{Color: "#666666", Dashes: "4 4"}
)

type series struct {
	style
	Name   string
	Path   string
	Filled bool
	Dots   []dot
}

// dot is a mark. Its whisker runs from Lo to Hi, if they differ.
type dot struct {
	X, Y, Lo, Hi float64
	Tip          string
}

type point struct{ x, y float64 }

func (c *chart) dot(p point, tip string) dot {
	return dot{X: c.X.place(p.x), Y: c.Y.place(p.y), Tip: tip}
}

func (c *chart) path(points []point) string {
	var path strings.Builder
	command := 'M'
	for _, p := range points {
		fmt.Fprintf(&path, "%c%.2f %.2f", command, c.X.place(p.x), 100-c.Y.place(p.y))
		command = 'L'
	}
	return path.String()
}

// LegendAt returns where a series stands in the legend of a chart's own file, three to a line.
func (c *chart) LegendAt(i int) string {
	return fmt.Sprintf("translate(%d %d)", 20+200*(i%3), c.Height+118+22*(i/3))
}

// FileHeight makes room for the title, the axes and the legend.
func (c *chart) FileHeight() int { return c.Height + 130 + 22*((len(c.Series)+2)/3) }
