package rocketmq

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/reseq/reseq/adapters/internal/broker"
	"github.com/reseq/reseq/adapters/outbox"
)

// The broker fails requests that have waited long in its queue, so a batch is not sent all at once.
const maxSending = 64

// The broker's code for a body or properties that are too large. The client gives it only as text.
const messageIllegal = "CODE: 13,"

var validTopic = regexp.MustCompile(`^[%|a-zA-Z0-9_-]{1,127}$`)

// Publish is an [outbox.Publisher], to give to [outbox.Outbox.Relay]. A result is nil when that of [Producer.Send] would be.
func (p *Producer) Publish(ctx context.Context, messages []outbox.Message) []error {
	sending := make(chan struct{}, maxSending)
	return broker.SendAll(ctx, messages, func(m outbox.Message, report func(error)) {
		message, err := messageOf(m)
		if err != nil {
			report(broker.Permanent(err))
			return
		}
		sending <- struct{}{}
		go func() {
			defer func() { <-sending }()
			err := p.send(ctx, message)
			if err != nil && strings.Contains(err.Error(), messageIllegal) {
				err = broker.Permanent(err)
			}
			report(err)
		}()
	})
}

func messageOf(m outbox.Message) (*primitive.Message, error) {
	switch {
	case !validTopic.MatchString(m.Topic):
		return nil, fmt.Errorf("rocketmq: the topic is %q; it may have 127 letters, digits and any of _-%%|", m.Topic)
	case len(m.Payload) == 0:
		return nil, errors.New("rocketmq: the message has no payload, which the broker requires")
	case !fitsProperty(m.Key): // two such keys could arrive as one
		return nil, fmt.Errorf("rocketmq: the key %.40q is not UTF-8, or has a byte 1 or 2, so no property can carry it", m.Key)
	}
	message := primitive.NewMessage(m.Topic, m.Payload)
	for name, value := range m.Headers {
		if !fitsProperty(name) || !fitsProperty(value) {
			return nil, fmt.Errorf("rocketmq: the header %.40q is not UTF-8, or has a byte 1 or 2, so no property can carry it", name)
		} else if steersDelivery(name) {
			return nil, fmt.Errorf("rocketmq: the header %q would have the broker delay the message, or not store it", name)
		}
		message.WithProperty(name, value)
	}
	return message, Stamp(message.WithShardingKey(m.Key), m.Pos)
}

func fitsProperty(text string) bool {
	return utf8.ValidString(text) && withoutSeparators.Replace(text) == text
}
