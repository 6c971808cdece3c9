package saga

import (
	"testing"

	"github.com/reseq/reseq/adapters/internal/testdb"
	"github.com/reseq/reseq/adapters/outbox"
)

func TestUnfitSettingsAreRefused(t *testing.T) {
	d := testdb.Open(t, "sqlite")
	box := must(outbox.New(d))
	for cause, change := range map[string]func(*Config){
		"no steps":                      func(c *Config) { c.Steps = nil },
		`two steps have the name "a"`:   func(c *Config) { c.Steps = []Step{{"a", "x"}, {"a", "y"}} },
		"step 1: the topic has 0 bytes": func(c *Config) { c.Steps = []Step{{Name: "a"}} },
		"has a slash":                   func(c *Config) { c.Name = "a/b" },
		"the reply topic has 0 bytes":   func(c *Config) { c.ReplyTopic = "" },
		"is also the reply topic":       func(c *Config) { c.ReplyTopic = "second" },
		"Timeout is 30ns":               func(c *Config) { c.Timeout = 30 },
		"Attempts is -1":                func(c *Config) { c.Attempts = -1 },
	} {
		config := simulatedConfig()
		change(&config)
		_, err := NewCoordinator(d, box, config)
		fails(t, err, cause)
	}
	_, err := NewCoordinator(d, nil, simulatedConfig())
	fails(t, err, "needs an outbox")
	_, err = NewParticipant(d, nil, nil)
	fails(t, err, "needs an outbox")
	_, err = NewParticipant(d, box, map[string]Action{"a": {}})
	fails(t, err, "needs both Do and Undo")
	fails(t, must(NewCoordinator(d, box, simulatedConfig())).Run(t.Context()), "needs the table of CreateTables")
}
