package redis

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	goredis "github.com/redis/go-redis/v9"

	"github.com/reseq/reseq/engine/consumer"
)

// NewPositions returns a store of each key's progress. Give each consumer group its own prefix.
func NewPositions(client goredis.Cmdable, prefix string) consumer.PositionStore {
	return positions{store{client, prefix + "position:"}}
}

type positions struct{ store }

// The value is numbers with spaces between: Next, Horizon, and the First and End of each skipped range.
var savePosition = goredis.NewScript(luaBelow + `
local stored = redis.call('GET', KEYS[1]) or '0'
if below(string.match(stored, '^%d+'), string.match(ARGV[1], '^%d+')) then redis.call('SET', KEYS[1], ARGV[1]) end
return 1`)

func (s positions) Load(ctx context.Context, topic, key string) (p consumer.Progress, err error) {
	name := s.prefix + pairName(topic, key)
	text, err := s.client.Get(ctx, name).Result()
	if errors.Is(err, goredis.Nil) {
		return p, nil
	} else if err != nil {
		return p, err
	}
	words := strings.Fields(text)
	numbers := make([]uint64, len(words))
	for i := 0; i < len(words) && err == nil; i++ {
		numbers[i], err = strconv.ParseUint(words[i], 10, 64)
	}
	if err != nil || len(numbers) == 0 || len(numbers)%2 != 0 {
		return p, fmt.Errorf("%w: redis: %q does not hold a valid position", consumer.ErrPermanent, name)
	}
	p.Next, p.Horizon = numbers[0], numbers[1]
	for i := 2; i < len(numbers); i += 2 {
		p.Skipped = append(p.Skipped, consumer.Range[uint64]{First: numbers[i], End: numbers[i+1]})
	}
	return p, nil
}

func (s positions) Save(ctx context.Context, topic, key string, p consumer.Progress) error {
	text := fmt.Appendf(nil, "%d %d", p.Next, p.Horizon)
	for _, gap := range p.Skipped {
		text = fmt.Appendf(text, " %d %d", gap.First, gap.End)
	}
	return savePosition.Run(ctx, s.client, s.keys(pairName(topic, key)), text).Err()
}
