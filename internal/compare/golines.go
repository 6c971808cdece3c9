package compare

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reseq/reseq/engine"
)

const enginePath = "github.com/reseq/reseq/engine"

// goLines returns the code that embeds a buffer, with the measured settings if all sources shared them.
func goLines(buffer string, results []*Result) string {
	config, note := results[0].Source.Config, ""
	if slices.ContainsFunc(results, func(r *Result) bool { return r.Source.Config != config }) {
		config = engine.Config{Capacity: engine.DefaultCapacity, MaxWait: 400 * time.Millisecond}
		note = " // set these for your stream"
	}
	if config.First > 0 {
		note = " // First is where this source starts; give your stream's own"
	}
	imports, constructor, argument := fmt.Sprintf("import %q\n", enginePath), "New", ""
	if config.MaxWait > 0 {
		imports = "import \"time\"\n" + imports
	}
	if buffer != "ring" {
		imports += fmt.Sprintf("import %q\n", enginePath+"/"+buffer+"buf")
		constructor, argument = "NewWithBuffer", "\t"+buffer+"buf.New[T](),\n"
	}
	return fmt.Sprintf("%s\ne, err := engine.%s(\n\t%s,%s\n\tengine.Handler[T]{Send: func(s engine.Sent[T]) { /* s.Value, in order */ }},\n%s)\n",
		imports, constructor, goConfig(config), note, argument)
}

func goConfig(c engine.Config) string {
	fields := []string{fmt.Sprint("Capacity: ", c.Capacity)}
	if c.MaxWait > 0 {
		fields = append(fields, "MaxWait: "+goDuration(c.MaxWait))
	}
	if c.First > 0 {
		fields = append(fields, fmt.Sprint("First: ", c.First))
	}
	if c.Strict {
		fields = append(fields, "Strict: true")
	}
	return "engine.Config{" + strings.Join(fields, ", ") + "}"
}

func goDuration(d time.Duration) string {
	unit := time.Second
	for _, name := range []string{"Second", "Millisecond", "Microsecond"} {
		if d%unit == 0 {
			return fmt.Sprintf("%d * time.%s", d/unit, name)
		}
		unit /= 1000
	}
	return fmt.Sprintf("%d * time.Nanosecond", d)
}
