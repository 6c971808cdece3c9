//go:build !race

package rocketmq_test

import (
	"context"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"

	"github.com/reseq/reseq/adapters/internal/relaytest"
	"github.com/reseq/reseq/adapters/outbox"
	"github.com/reseq/reseq/adapters/rocketmq"
	"github.com/reseq/reseq/engine/consumer"
)

func TestPublishFromOutboxToInbox(t *testing.T) {
	top := newTopic(t, 3)
	relaytest.Run(t, relaytest.Broker[*primitive.MessageExt]{
		Topic: top.name, Publish: top.producer.Publish, TooLarge: outbox.Message{Payload: relaytest.Noise(5 << 20)}, TextOnly: true,
		Consume: func(ctx context.Context, config consumer.Config, handle handler) error {
			c, err := rocketmq.NewConsumer(rocketmq.Config{Config: config, Topic: top.name}, handle, options(top.nameServer, top.name)...)
			if err != nil {
				return err
			}
			return c.Run(ctx)
		},
		Read: func(m *primitive.MessageExt, header string) ([]byte, string) { return m.Body, m.GetProperty(header) },
	})
}

func TestPublishParksOnlyWhatCannotPass(t *testing.T) {
	top, payload := newTopic(t, 1), []byte("paid")
	with := func(name, value string) outbox.Message {
		return outbox.Message{Topic: top.name, Payload: payload, Headers: map[string]string{name: value}}
	}
	cases := []relaytest.Case{
		relaytest.Expect(relaytest.Parked, outbox.Message{Topic: "no.dots", Payload: payload}),
		relaytest.Expect(relaytest.Parked, outbox.Message{Topic: top.name}),
		relaytest.Expect(relaytest.Parked, outbox.Message{Topic: top.name, Payload: payload, Key: "\xff"}),
		relaytest.Expect(relaytest.Parked, with("trace", "\x02")),
		relaytest.Expect(relaytest.Parked, with("DELAY", "3")),
		relaytest.Expect(relaytest.Parked, with("large", strings.Repeat("x", 40_000))),
		relaytest.Expect(relaytest.Parked, with("large", strings.Repeat("x", 70_000))),
	}
	for range 200 {
		cases = append(cases, relaytest.Expect(relaytest.Stored, with("TAGS", "paid")))
	}
	relaytest.Outcomes(t, top.producer.Publish, time.Minute, cases...)
}

func TestPublishReturnsWhileTheNameServerIsSilent(t *testing.T) {
	t.Parallel()
	silent, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	check(t, err)
	defer func() { _ = silent.Close() }()
	p, err := rocketmq.NewProducer(producer.WithNameServer([]string{silent.Addr().String()}))
	check(t, err)
	defer func() { check(t, p.Close()) }()
	relaytest.Outcomes(t, p.Publish, 50*time.Millisecond, relaytest.Expect(relaytest.Retried, outbox.Message{Topic: "t", Payload: []byte("paid")}))
}
