package rabbitmq

import (
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/reseq/reseq/adapters/internal/broker"
)

// stored is a diverted message. What a released version wrote must always be read.
type stored struct {
	ContentType, ContentEncoding, CorrelationID, ReplyTo, Expiration  string
	MessageID, Type, UserID, AppID, ConsumerTag, Exchange, RoutingKey string

	Headers                field
	DeliveryMode, Priority uint8
	Timestamp              time.Time
	DeliveryTag            uint64
	Redelivered            bool
	Body                   []byte
}

// field is a header's value, with its type. Of the types that AMQP has, a gob knows only the scalars by itself.
type field struct {
	Kind    fieldKind
	Scalar  any
	Time    time.Time
	Decimal amqp.Decimal
	List    []field
	Table   map[string]field
}

type fieldKind uint8

const (
	scalarField fieldKind = iota
	timeField
	decimalField
	listField
	tableField
)

func fieldOf(value any) field {
	switch value := value.(type) {
	case time.Time:
		return field{Kind: timeField, Time: value}
	case amqp.Decimal:
		return field{Kind: decimalField, Decimal: value}
	case []any:
		f := field{Kind: listField}
		for _, element := range value {
			f.List = append(f.List, fieldOf(element))
		}
		return f
	case amqp.Table:
		f := field{Kind: tableField, Table: map[string]field{}}
		for name, element := range value {
			f.Table[name] = fieldOf(element)
		}
		return f
	}
	return field{Scalar: value}
}

func (f field) value() any {
	switch f.Kind {
	case timeField:
		return f.Time
	case decimalField:
		return f.Decimal
	case listField:
		list := make([]any, len(f.List))
		for i, element := range f.List {
			list[i] = element.value()
		}
		return list
	case tableField:
		return f.table()
	default:
		return f.Scalar
	}
}

func (f field) table() amqp.Table {
	table := amqp.Table{}
	for name, element := range f.Table {
		table[name] = element.value()
	}
	return table
}

func encode(d amqp.Delivery) ([]byte, error) {
	return broker.MarshalStored(stored{
		ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, CorrelationID: d.CorrelationId, ReplyTo: d.ReplyTo, Expiration: d.Expiration,
		MessageID: d.MessageId, Type: d.Type, UserID: d.UserId, AppID: d.AppId, ConsumerTag: d.ConsumerTag, Exchange: d.Exchange, RoutingKey: d.RoutingKey,
		Headers: fieldOf(d.Headers), DeliveryMode: d.DeliveryMode, Priority: d.Priority, Timestamp: d.Timestamp,
		DeliveryTag: d.DeliveryTag, Redelivered: d.Redelivered, Body: d.Body,
	})
}

func decode(value []byte) (amqp.Delivery, error) {
	s, err := broker.UnmarshalStored[stored](value)
	return amqp.Delivery{
		ContentType: s.ContentType, ContentEncoding: s.ContentEncoding, CorrelationId: s.CorrelationID, ReplyTo: s.ReplyTo, Expiration: s.Expiration,
		MessageId: s.MessageID, Type: s.Type, UserId: s.UserID, AppId: s.AppID, ConsumerTag: s.ConsumerTag, Exchange: s.Exchange, RoutingKey: s.RoutingKey,
		Headers: s.Headers.table(), DeliveryMode: s.DeliveryMode, Priority: s.Priority, Timestamp: s.Timestamp,
		DeliveryTag: s.DeliveryTag, Redelivered: s.Redelivered, Body: s.Body, Acknowledger: receipt{},
	}, err
}
