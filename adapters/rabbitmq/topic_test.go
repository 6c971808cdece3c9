package rabbitmq_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/reseq/reseq/adapters/internal/servers"
	"github.com/reseq/reseq/adapters/rabbitmq"
	"github.com/reseq/reseq/engine/consumer"
)

func oneForEachKey(keys, number int) (list []outgoing) {
	for key := range keys {
		list = append(list, messages(fmt.Sprint("key", key, "-"), number)...)
	}
	return list
}

func TestEachKeyHasOneQueue(t *testing.T) {
	const keys, queues = 100, 4
	for name, send := range map[string]func(topic, []outgoing){
		"through the exchange": func(t topic, list []outgoing) { t.publish(list) },
		"routed":               topic.route,
	} {
		t.Run(name, func(t *testing.T) {
			topic := newTopic(t, queues, nil)
			send(topic, oneForEachKey(keys, 0))
			var lock sync.Mutex
			homes, used := map[string]int32{}, map[int32]bool{}
			m := topic.join(rabbitmq.Config{}, func(_ context.Context, m rabbitmq.Message) error {
				lock.Lock()
				defer lock.Unlock()
				if home, seen := homes[m.Key]; seen && home != m.Partition.Number {
					t.Errorf("%s is in queues %d and %d", m.Key, home, m.Partition.Number)
				}
				homes[m.Key], used[m.Partition.Number] = m.Partition.Number, true
				return nil
			})
			eventually(t, "the first messages", func() bool { return len(m.values()) == keys })
			send(topic, oneForEachKey(keys, 1)) // the consumer has declared the topic again
			eventually(t, "all messages", func() bool { return len(m.values()) == 2*keys })
			if m.stop(); len(homes) != keys || len(used) != queues {
				t.Errorf("got %d keys in %d queues", len(homes), len(used))
			}
		})
	}
}

func TestShares(t *testing.T) {
	topic := newTopic(t, 2, nil)
	topic.publish(oneForEachKey(50, 0))
	var members []*member
	for number := range 2 {
		members = append(members, topic.join(rabbitmq.Config{Share: []int{number}}, func(_ context.Context, m rabbitmq.Message) error {
			if want := (consumer.Partition{Topic: topic.Name, Number: int32(number)}); m.Partition != want {
				t.Errorf("got a message of %v in the share of %v", m.Partition, want)
			}
			return nil
		}))
	}
	eventually(t, "both to have their part", func() bool {
		a, b := len(members[0].values()), len(members[1].values())
		return a > 0 && b > 0 && a+b == 50
	})
}

func TestDeclareAtOnce(t *testing.T) {
	dial, layout := dialer(t), rabbitmq.Topic{Name: servers.NewName(), Queues: 4}
	var group sync.WaitGroup
	for range 4 {
		conn := must(dial())(t)
		group.Go(func() {
			defer func() { _ = conn.Close() }()
			if err := layout.Declare(conn); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	declare(t, layout)
}

func TestRunRefuses(t *testing.T) {
	url := servers.Address(t, "rabbitmq")
	for name, test := range map[string]struct {
		change func(*topic)
		want   string
	}{
		"more queues":  {func(t *topic) { t.Queues++ }, "another number of queues"},
		"fewer queues": {func(t *topic) { t.Queues-- }, "another number of queues"},
		"other args":   {func(t *topic) { t.Args = nil }, "inequivalent arg"},
		"competing consumers": {func(t *topic) {
			t.Topic = rabbitmq.Topic{Name: servers.NewName(), Args: amqp.Table{"x-expires": 60_000}}
			t.with(func(channel *amqp.Channel) {
				must(channel.QueueDeclare(t.Name, true, false, false, false, t.Args))(t.T)
			})
		}, amqp.SingleActiveConsumerArg},
		"an unknown virtual host": {func(t *topic) {
			t.dial = func() (*amqp.Connection, error) { return amqp.Dial(url + "none") }
		}, "vhost"},
		"the client's recovery": {func(t *topic) {
			t.dial = func() (*amqp.Connection, error) { return amqp.DialConfig(url, amqp.Config{Recovery: &amqp.Recovery{}}) }
		}, "Recovery"},
	} {
		t.Run(name, func(t *testing.T) {
			topic := newTopic(t, 2, classic)
			test.change(&topic)
			wantError(t, topic.join(rabbitmq.Config{}, succeed).result(), test.want)
		})
	}
}

func TestNewConsumerRefuses(t *testing.T) {
	dial := func() (*amqp.Connection, error) { return nil, amqp.ErrClosed }
	two, positions := rabbitmq.Topic{Name: "x", Queues: 2}, consumer.NewMemoryPositions(1)
	for want, config := range map[string]rabbitmq.Config{
		"DrainTimeout":         {DrainTimeout: -1},
		"Share is [2]":         {Share: []int{2}},
		"Share is [-1]":        {Share: []int{-1}},
		"Share is [1 1]":       {Share: []int{1, 1}},
		"SoleConsumer":         {Share: []int{1}, Config: consumer.Config{Reorder: &consumer.Reorder{SoleConsumer: true, Positions: positions}}},
		"largest prefetch":     {Config: consumer.Config{MaxUncommitted: 64_000, Reorder: &consumer.Reorder{Positions: positions}}},
		"MaxUncommitted is -1": {Config: consumer.Config{MaxUncommitted: -1}},
		"that is consumed":     {DeadLetterExchange: "x"},
		"DeadLetter is nil":    {Config: consumer.Config{OnFailure: consumer.DeadLetter}},
	} {
		_, err := rabbitmq.NewConsumer(config, succeed, two, dial)
		wantError(t, err, want)
	}
	for want, layout := range map[string]rabbitmq.Topic{
		"Name is empty": {},
		"255 bytes":     {Name: strings.Repeat("x", 254), Queues: 1},
		"Queues is -1":  {Name: "x", Queues: -1},
		"stream":        {Name: "x", Args: amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeStream}},
		"not supported": {Name: "x", Args: amqp.Table{"x-max-length": uint64(1)}},
	} {
		_, err := rabbitmq.NewConsumer(rabbitmq.Config{}, succeed, layout, dial)
		wantError(t, err, want)
		wantError(t, layout.Declare(nil), want)
	}
	_, err := rabbitmq.NewConsumer(rabbitmq.Config{}, nil, two, dial)
	wantError(t, err, "Handle is nil")
	_, err = rabbitmq.NewConsumer(rabbitmq.Config{}, succeed, two, nil)
	wantError(t, err, "dial is nil")
}
