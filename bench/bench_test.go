package bench

import (
	"encoding/json"
	"flag"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/reseq/reseq/scenarios"
)

// These flags follow the package: go test -bench . ./bench -source FILE -max-wait 400ms.
var (
	sourceNames []string
	options     scenarios.Options
	valueSize   = flag.Int("value-size", 8, "bytes in a value: 8, 16, 32, … 1024")
)

var headlineSources = []string{"in-order", "depth-5", "depth-64", "depth-4096"}

func init() {
	flag.Func("source", "a built-in scenario, or a file, from the repository's root; may be repeated", func(name string) error {
		sourceNames = append(sourceNames, name)
		return nil
	})
	// Each option is a flag, named as for reseq compare.
	for field, value := range reflect.ValueOf(&options).Elem().Fields() {
		name := strings.ToLower(regexp.MustCompile(`(.)([A-Z])`).ReplaceAllString(field.Name, "$1-$2"))
		register := flag.Func
		if field.Type == reflect.TypeFor[*bool]() {
			register = flag.BoolFunc
		}
		register(name, "as for reseq compare", func(text string) error { return setOption(value, text) })
	}
}

func setOption(option reflect.Value, text string) (err error) {
	if option.Kind() == reflect.String {
		option.SetString(text)
		return nil
	}
	if option.Kind() == reflect.Slice {
		option.Set(reflect.ValueOf(strings.Split(text, ",")))
		return nil
	}
	option.Set(reflect.New(option.Type().Elem()))
	switch target := option.Interface().(type) {
	case *time.Duration:
		*target, err = time.ParseDuration(text)
	case *scenarios.Share:
		err = target.UnmarshalText([]byte(text))
	default:
		err = json.Unmarshal([]byte(text), target)
	}
	return err
}

func BenchmarkPush(b *testing.B)      { atValueSize(b).suite(b, false) }
func BenchmarkPushBatch(b *testing.B) { atValueSize(b).suite(b, true) }

// BenchmarkScale shows how the cost of a push changes with what is held, and with loss.
func BenchmarkScale(b *testing.B) {
	if len(sourceNames) > 0 {
		b.Skip("it has sources of its own")
	}
	var sources []*scenarios.Source
	add := func(name string, depth, capacity int, loss scenarios.Share) {
		noise := time.Duration(depth) * time.Millisecond
		source := openAll(b, []string{"depth-64"}, scenarios.Options{Noise: &noise, MaxWait: new(2 * noise), Capacity: &capacity, Loss: &loss})[0]
		source.Name = name
		sources = append(sources, source)
	}
	for _, held := range []int{1000, 100_000} {
		add(fmt.Sprintf("held-%d", held), 2*held, 4*held, 0) // about half the depth is held
	}
	for _, depth := range []int{64, 4096} {
		add(fmt.Sprintf("depth-%d-loss-0", depth), depth, 4*depth, 0)
		add(fmt.Sprintf("depth-%d-loss-1", depth), depth, 4*depth, 0.01)
	}
	runSuite(b, Buffers[Word]()[:2], false, sources) // the slice takes minutes at the greatest depth
}

func chosenSources(b *testing.B, defaults ...string) []*scenarios.Source {
	if len(sourceNames) == 0 {
		return openAll(b, defaults, options)
	}
	b.Chdir("..")
	return openAll(b, sourceNames, options)
}

// sized is the generic code for one size of value.
type sized struct {
	suite              func(b *testing.B, batched bool)
	newConcurrentTrial func(*scenarios.Source, int) (*ConcurrentTrial, error)
}

func sizedFor[V Value]() sized {
	return sized{func(b *testing.B, batched bool) {
		peers := []contender{pionContender[V]()}
		if *dpdkDriver != "" {
			peers = append(peers, dpdkContender(batched, false))
		}
		runSuite(b, Buffers[V](), batched, chosenSources(b, scenarios.Names()...), peers...)
	}, NewConcurrentTrial[V]}
}

func atValueSize(b *testing.B) sized {
	s, ok := map[int]sized{
		8: sizedFor[[1]uint64](), 16: sizedFor[[2]uint64](), 32: sizedFor[[4]uint64](), 64: sizedFor[[8]uint64](),
		128: sizedFor[[16]uint64](), 256: sizedFor[[32]uint64](), 512: sizedFor[[64]uint64](), 1024: sizedFor[[128]uint64](),
	}[*valueSize]
	if !ok {
		b.Fatalf("-value-size is %d; use a power of two from 8 to 1024", *valueSize)
	}
	return s
}
