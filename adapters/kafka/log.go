package kafka

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// connectionLog logs outages, because the client retries silently.
type connectionLog struct {
	logger  *slog.Logger
	failing sync.Map // the addresses whose last dial failed
}

func (l *connectionLog) OnBrokerConnect(broker kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	address := net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port)))
	switch {
	case err == nil:
		if _, wasFailing := l.failing.LoadAndDelete(address); wasFailing {
			l.logger.Info("kafka: connected again", "broker", address)
		}
	case !errors.Is(err, context.Canceled):
		l.failing.Store(address, true)
		l.logger.Warn("kafka: cannot connect, and will try again", "broker", address, "error", err)
	}
}

// warnOfMissingTopics only warns, because a topic may be made later. The client waits for it in silence.
func (c *Consumer) warnOfMissingTopics(ctx context.Context) {
	names, patterns := c.client.OptValue(kgo.ConsumeTopics).([]string), []string(nil)
	if c.client.OptValue(kgo.ConsumeRegex) == true {
		names, patterns = nil, names
	}
	if c.config.DeadLetterTopic != "" {
		names = append(names, c.config.DeadLetterTopic)
	}
	request := kmsg.NewPtrMetadataRequest() // of all topics, unless it names some
	if patterns == nil {
		for _, name := range names {
			request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
		}
	}
	response, err := request.RequestWith(ctx, c.client)
	for ; err != nil; response, err = request.RequestWith(ctx, c.client) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
	}
	var found []string
	for _, topic := range response.Topics {
		if topic.Topic != nil && topic.ErrorCode != kerr.UnknownTopicOrPartition.Code {
			found = append(found, *topic.Topic)
		}
	}
	for _, name := range names {
		if !slices.Contains(found, name) {
			c.config.Logger.Warn("kafka: a topic does not exist, and is waited for", "missing", name)
		}
	}
	for _, pattern := range patterns {
		if !slices.ContainsFunc(found, regexp.MustCompile(pattern).MatchString) { // the client has compiled it
			c.config.Logger.Warn("kafka: no topic matches a pattern yet", "missing", pattern)
		}
	}
}
