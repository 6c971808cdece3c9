package contract

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/reseq/reseq/engine/consumer"
)

// member is a running consumer, and the bodies that it has handled.
type member struct {
	Consumer
	t    *testing.T
	stop func()

	lock    sync.Mutex
	handled []string
}

func join(t *testing.T, topic Topic, config consumer.Config, handle func(ctx context.Context, body string) error) *member {
	m := &member{t: t}
	config.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	var err error
	m.Consumer, err = topic.NewConsumer(config, func(ctx context.Context, body string, redriven bool) error {
		if err := handle(ctx, body); err != nil {
			return err
		}
		if redriven {
			body += "(redriven)"
		}
		m.lock.Lock()
		defer m.lock.Unlock()
		m.handled = append(m.handled, body)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- m.Run(ctx) }()
	m.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(m.stop)
	return m
}

func (m *member) bodies() []string {
	m.lock.Lock()
	defer m.lock.Unlock()
	return slices.Clone(m.handled)
}

// expect waits for as many bodies as it wants.
func (m *member) expect(want string) {
	m.t.Helper()
	eventually(m.t, want, func() bool { return len(m.bodies()) >= len(strings.Fields(want)) })
	if got := strings.Join(m.bodies(), " "); got != want {
		m.t.Fatalf("handled %s, want %s", got, want)
	}
}

func (m *member) awaitLetters(count uint64) {
	m.t.Helper()
	eventually(m.t, fmt.Sprint(count, " letters"), func() bool { return m.Stats().DeadLettered == count })
}

// awaitLag waits until the partitions have these lags, the lowest first.
func (m *member) awaitLag(want ...int64) {
	m.t.Helper()
	eventually(m.t, fmt.Sprint("lags of ", want), func() bool {
		var got []int64
		for _, p := range m.Stats().Partitions {
			got = append(got, p.Lag)
		}
		slices.Sort(got)
		return slices.Equal(got, want)
	})
}
