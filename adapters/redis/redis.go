// Package redis keeps the state of guards, and keys' positions, in Redis.
//
// Each store takes your own client, and a prefix for its keys. Each call is one
// atomic step on one key, so a cluster works too. An outage is an error, never
// "not seen". Redis must not evict these keys: set maxmemory-policy to noeviction.
// Use no Ring, which moves a dead shard's keys, and no replica or cache for reads.
package redis

import goredis "github.com/redis/go-redis/v9"

// store names the keys of one kind. docs/brokers/redis.md has their formats, which every release must read.
type store struct {
	client goredis.Cmdable
	prefix string
}

func (s store) keys(name string) []string { return []string{s.prefix + name} }

// luaBelow compares decimal texts, because Lua's numbers lose the low bits of a uint64.
const luaBelow = `local function below(a, b) return #a < #b or #a == #b and a < b end
`
