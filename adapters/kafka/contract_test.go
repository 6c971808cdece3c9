package kafka_test

import (
	"context"
	"fmt"
	"log/slog"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reseq/reseq/adapters/internal/contract"
	"github.com/reseq/reseq/adapters/internal/servers"
	"github.com/reseq/reseq/adapters/kafka"
	"github.com/reseq/reseq/engine/consumer"
)

func TestContract(t *testing.T) {
	brokers := kgo.SeedBrokers(servers.Address(t, "kafka"))
	contract.Run(t, contract.Broker{
		Name: "kafka",
		Produce: func(t *testing.T, name string, messages []contract.Message) {
			var list []*kgo.Record
			for _, m := range messages {
				list = append(list, kgo.KeySliceRecord([]byte(m.Key), m.Body))
			}
			createTopic(t, name, 4, brokers).produce(list...)
		},
		Consume: func(ctx context.Context, name string, config consumer.Config, handle contract.Handle) error {
			c, err := kafka.NewConsumer(kafka.Config{Config: config, Logger: slog.New(slog.DiscardHandler)},
				func(ctx context.Context, m kafka.Message) error { return handle(ctx, m.Key, m.Value.Value) },
				brokers, kgo.ConsumerGroup(name), kgo.ConsumeTopics(name), kgo.SessionTimeout(3*time.Second), kgo.HeartbeatInterval(300*time.Millisecond))
			if err != nil {
				return err
			}
			return c.Run(ctx)
		},
	})
}

func TestKcat(t *testing.T) {
	address := servers.Address(t, "kafka")
	topic := createTopic(t, servers.NewName(), 3, kgo.SeedBrokers(address))
	run := func(input, name string, args ...string) string {
		command := exec.CommandContext(t.Context(), name, args...)
		command.Stdin, command.Stderr, command.Dir = strings.NewReader(input), t.Output(), "../.."
		return string(must(command.Output())(t))
	}
	for _, pos := range []int{0, 2, 1} {
		run(fmt.Sprintf("a|{\"seq\":%d}\n", pos), "kcat", "-P", "-b", address, "-t", topic.name, "-K", "|", "-H", fmt.Sprint(kafka.PositionHeader, "=", pos))
	}

	m := topic.join(kafka.Config{Config: consumer.Config{Reorder: &consumer.Reorder{Positions: consumer.NewMemoryPositions(1)}}}, succeed)
	eventually(t, "three records", func() bool { return len(m.values()) == 3 })
	if got := m.values(); !slices.IsSorted(got) {
		t.Errorf("got %v", got)
	}

	dump := run("", "kcat", "-C", "-b", address, "-t", topic.name, "-e", "-q", "-J")
	for _, column := range []string{"payload.seq", "headers." + kafka.PositionHeader} {
		got := run(dump, "go", "run", "./cmd/reseq", "inspect", "-", "--json", "--position", column)
		if !strings.Contains(got, `"reordered": 1,`) || !strings.Contains(got, "producer_retries") {
			t.Errorf("%s: got %s", column, got)
		}
	}
}
