package broker

import (
	"context"
	"fmt"
	"strconv"

	"github.com/reseq/reseq/engine/guard"
)

// PositionHeader holds the position in decimal.
const PositionHeader = "reseq-position"

// ParsePosition reads the text of that header, which is "" if it is absent.
func ParsePosition(text string) (uint64, error) {
	pos, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("header %s is %.40q, which is no whole number", PositionHeader, text)
	}
	return pos, nil
}

// NextPosition uses up the next position of a key in a topic. The field's name is in users' stores, and must never change.
func NextPosition(ctx context.Context, service guard.VersionService, topic, key string) (uint64, error) {
	field := PositionHeader + " " + topic
	versions, err := service.Increment(ctx, key, field)
	return versions[field], err
}
