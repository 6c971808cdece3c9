package bench

import (
	"flag"
	"strconv"
	"strings"
	"time"

	"github.com/reseq/reseq/internal/setting"
	"github.com/reseq/reseq/scenarios"
)

// These flags follow the package: go test -bench . ./bench -source FILE -max-wait 400ms.
var (
	sourceNames []string
	options     = scenarios.Options{Settings: map[string]string{}}
	valueSize   = flag.Int("value-size", 8, "bytes in a value: 8, 16, 32, … 1024")
)

const asForCompare = "as for reseq compare"

func init() {
	repeatedFlag("source", "a built-in scenario, or a file, from the repository's root; may be repeated", &sourceNames)
	settingFlags()
	scenarioFlags()
	traceFlags()
}

func settingFlags() {
	for _, s := range setting.All {
		register := flag.Func
		if s.IsToggle() {
			register = flag.BoolFunc
		}
		if s.Scope&(setting.Stream|setting.Keys|setting.Counter) != 0 {
			register(s.Flag, s.Help, func(text string) error {
				options.Settings[s.Flag] = text
				return s.Set(new(setting.Values), text)
			})
		}
	}
}

func scenarioFlags() {
	optionalFlag("messages", &options.Messages, func(text string) (int64, error) { return strconv.ParseInt(text, 0, 64) })
	optionalFlag("seed", &options.Seed, func(text string) (uint64, error) { return strconv.ParseUint(text, 0, 64) })
	optionalFlag("period", &options.Period, time.ParseDuration)
	optionalFlag("noise", &options.Noise, time.ParseDuration)
	optionalFlag("loss", &options.Loss, func(text string) (scenarios.Share, error) {
		share, err := setting.ParseShare(text)
		return scenarios.Share(share), err
	})
}

// traceFlags has no -count, which go test takes for itself.
func traceFlags() {
	t := &options.Trace
	for name, value := range map[string]*string{
		"position": &t.Position, "arrival": &t.Arrival, "origin": &t.Origin, "epoch": &t.Epoch, "size": &t.Size, "last": &t.Last,
		"partition": &t.Partition, "worker": &t.Worker,
		"time-unit": &t.TimeUnit, "time-format": &t.TimeFormat, "decimal-mark": &t.DecimalMark, "row-order": &t.RowOrder,
	} {
		flag.StringVar(value, name, "", asForCompare)
	}
	repeatedFlag("key", asForCompare, &t.Keys)
	flag.Func("order", asForCompare, func(text string) error {
		t.Statuses = strings.Split(text, ",")
		return nil
	})
}

func optionalFlag[T any](name string, option **T, parse func(string) (T, error)) {
	flag.Func(name, asForCompare, func(text string) error {
		value, err := parse(text)
		*option = &value
		return err
	})
}

func repeatedFlag(name, usage string, list *[]string) {
	flag.Func(name, usage, func(text string) error {
		*list = append(*list, text)
		return nil
	})
}
