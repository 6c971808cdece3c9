package snippet_test

import (
	"strings"
	"testing"
	"time"

	"github.com/reseq/reseq/cmd/reseq/internal/snippet"
	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/scenarios"
)

// The tests of cmd/reseq compile and run what is printed.

func TestTheEngineConfigAlwaysSetsALimit(t *testing.T) {
	for want, config := range map[string]engine.Config{
		"{Capacity: 4096}":             {},
		"{Capacity: 4096, Join: true}": {Join: true},
		"{Capacity: 7}":                {Capacity: 7},
		"{MaxWait: 1 * time.Second}":   {MaxWait: time.Second},
		"{Strict: true}":               {Strict: true},
		"{Capacity: 4096, MaxJump: engine.Unlimited, MaxBack: 9}": {MaxJump: engine.Unlimited, MaxBack: 9},
		"{Capacity: 4096, MaxJump: 9, MaxBack: engine.Unlimited}": {MaxJump: 9, MaxBack: engine.Unlimited},
	} {
		for _, keyed := range []bool{false, true} {
			source := &scenarios.Source{Keyed: keyed, Config: scenarios.Config{KeyedConfig: engine.KeyedConfig{Config: config}}}
			if code := (snippet.Shape{}).Go(snippet.DefaultBuffer, source); !strings.Contains(code, "engine.Config"+want) {
				t.Errorf("no engine.Config%s in\n%s", want, code)
			}
		}
	}
}

func TestTheSorterConfigAlwaysSetsALimit(t *testing.T) {
	source := &scenarios.Source{Order: scenarios.ByTime}
	if code := (snippet.Shape{}).Go(snippet.DefaultBuffer, source); !strings.Contains(code, "Capacity: ") || strings.Contains(code, "Capacity: 0") {
		t.Errorf("no capacity in\n%s", code)
	}
}
