package kafka

import "context"

// recordContext looks up values, such as a span, in the record's context first and
// then in the consumer's. Only the consumer's context can cancel it.
type recordContext struct {
	context.Context
	values context.Context
}

func (c recordContext) Value(key any) any {
	if value := c.values.Value(key); value != nil {
		return value
	}
	return c.Context.Value(key)
}

func withRecordValues(handle func(context.Context, Message) error) func(context.Context, Message) error {
	if handle == nil {
		return nil // for the consumer to refuse
	}
	return func(ctx context.Context, m Message) error {
		if values := m.Value.Context; values != nil {
			ctx = recordContext{ctx, context.WithoutCancel(values)}
		}
		return handle(ctx, m)
	}
}
