package compare

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/internal/bytime"
	"github.com/reseq/reseq/internal/format"
	"github.com/reseq/reseq/scenarios"
)

const enginePath = "github.com/reseq/reseq/engine"

// GoLines returns the code that embeds a buffer with a source's settings.
func GoLines(buffer string, source *scenarios.Source) string {
	return goLines(buffer, []*Result{{Source: source}})
}

// goLines returns the code that embeds a buffer, with the measured settings if all sources shared them.
func goLines(buffer string, results []*Result) string {
	if bytime.Is(results[0].Source) {
		return sorterLines(results)
	}
	config, keyed, note := results[0].Source.Config, results[0].Source.Keyed, format.FirstComment(results[0].Source)
	count, expect := format.CountField(results[0].Source), format.ExpectCall(results[0].Source)
	if slices.ContainsFunc(results, func(r *Result) bool {
		return r.Source.Config != config || r.Source.Keyed != keyed || r.Source.Counted != results[0].Source.Counted
	}) {
		count, expect = "", ""
		config = engine.KeyedConfig{Config: engine.Config{Capacity: engine.DefaultCapacity, MaxWait: 400 * time.Millisecond}}
		keyed, note = false, " // set these for your stream"
	}
	constructor, newBuffer := "New", buffer+"buf.New[T]()"
	handler := "Handler[T]{Send: func(s engine.Sent[T]) { /* s.Value, in order */ }"
	if keyed {
		constructor, newBuffer = "NewKeyed", "func() engine.Buffer[T] { return "+newBuffer+" }"
		handler = "KeyedHandler[K, T]{Send: func(key K, s engine.Sent[T]) { /* s.Value, in its key's order */ }"
	}
	if config.MaxBytes > 0 {
		handler += ", Size: sizeOf"
	}
	if expect != "" {
		expect += "\n"
	}
	literal, imports, argument := format.GoConfig(config, keyed), fmt.Sprintf("import %q\n", enginePath), ""
	if strings.Contains(literal, "time.") {
		imports = "import \"time\"\n" + imports
	}
	if buffer != "ring" {
		imports += fmt.Sprintf("import %q\n", enginePath+"/"+buffer+"buf")
		constructor, argument = constructor+"WithBuffer", "\t"+newBuffer+",\n"
	}
	return fmt.Sprintf("%s\ne, err := engine.%s(\n\t%s,%s\n\tengine.%s},\n%s)\n%s", imports, constructor, literal, note, handler+count, argument, expect)
}
