package scenarios

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/reseq/reseq/engine"
)

const (
	maxFeeds    = 64
	maxInFlight = 20_000_000
	// No delay is longer than this many times the noise.
	longestTail = 1000
)

// scenario is a simulated sender and network.
type scenario struct {
	sender
	messages int64
	seed     uint64
	reverse  int64
	feeds    int64
	feedLag  time.Duration
	phases   []phase // in turn, and then from the first again
}

type phase struct {
	messages   int64
	period     interval
	noise      span
	shape      noiseShape
	loss       share
	burst      count
	duplicates share
}

var defaultPhase = phase{period: interval{span{time.Millisecond}}}

func (s *scenario) checkLimits() error {
	shortestPeriod, longestPeriod, noise := math.Inf(1), 0.0, 0.0
	for _, p := range s.phases {
		shortestPeriod = min(shortestPeriod, float64(p.period.Duration))
		longestPeriod = max(longestPeriod, float64(p.period.Duration))
		noise = max(noise, float64(p.noise.Duration))
	}
	messages, feeds := float64(s.messages), float64(s.feeds)
	fixedDelay := (feeds-1)*float64(s.feedLag) + 2*float64(s.reverse-1)*longestPeriod
	switch {
	case s.feeds > maxFeeds:
		return &keyError{key: "feeds", cause: "`feeds` is more than 64"}
	case s.keys > maxKeys:
		return &keyError{key: "keys", cause: "`keys` is more than 10 million"}
	case s.wrap != 0 && (s.wrap < minWrap || s.wrap > maxWrap):
		return &keyError{key: "wrap", cause: "`wrap` takes the bits of the counter, from 8 to 32"}
	case s.size > maxSize/2:
		return &keyError{key: "size", cause: "`size` is 128 MiB or more"}
	case messages*float64(s.stride) >= math.MaxUint64:
		return &keyError{key: "stride", cause: "`messages` times `stride` passes the highest position, 2^64-2"}
	case messages*longestPeriod+fixedDelay+longestTail*noise >= math.MaxInt64:
		return &keyError{key: "period", cause: "the scenario could last more than 292 years; lower `messages`, `period` or `noise`"}
	case feeds*min(messages, (noise+fixedDelay)/shortestPeriod) > maxInFlight:
		return &keyError{key: "noise", cause: "more than 20 million messages would be under way at once; lower `noise`, `reverse` or `feed_lag`, or raise `period`"}
	}
	return nil
}

// arrivals holds only the messages that are under way, however many there are in all.
func (s *scenario) arrivals(yield func(Message) bool) {
	var (
		random   = rand.New(rand.NewPCG(s.seed, 0))
		underWay arrivalQueue
		inBurst  = make([]bool, s.feeds)
		counters = make([]counter, s.keys)
		serial   int64
		origin   engine.Time
		current  = 0
		left     = s.phases[0].messages
	)
	deliverUntil := func(limit engine.Time) bool {
		for len(underWay) > 0 && underWay[0].Arrival <= limit {
			if !yield(underWay.pop()) {
				return false
			}
		}
		return true
	}
	for i := range s.messages {
		if left == 0 {
			current = (current + 1) % len(s.phases)
			left = s.phases[current].messages
		}
		left--
		p := &s.phases[current]
		// Each waits twice as long as the rest of its block takes to be sent, which reverses the block.
		departure := origin.Add(2 * time.Duration(s.reverse-1-i%s.reverse) * p.period.Duration)
		m := s.number(i, counters, random)
		for feed := range inBurst {
			for range p.copies(random, &inBurst[feed]) {
				serial++
				m.Origin, m.Arrival = origin, departure.Add(time.Duration(feed)*s.feedLag+p.delay(random))
				m.Payload = payload(serial, s.sizeOf(random.Uint64()))
				underWay.push(m)
			}
		}
		origin = origin.Add(p.period.Duration)
		if !deliverUntil(origin) {
			return
		}
	}
	deliverUntil(math.MaxInt64)
}

// copies returns how many times one feed delivers a message.
func (p *phase) copies(random *rand.Rand, inBurst *bool) int {
	*inBurst = random.Float64() < p.lossAfter(*inBurst)
	switch {
	case *inBurst:
		return 0
	case random.Float64() < float64(p.duplicates.Share):
		return 2
	}
	return 1
}

// lossAfter returns the chance of losing a message, given the fate of the one
// before. Bursts follow Gilbert's model: two states, and so geometric lengths.
func (p *phase) lossAfter(lost bool) float64 {
	loss := float64(p.loss.Share)
	if p.burst.n <= 1 || loss == 0 || loss == 1 {
		return loss
	}
	recovery := min(1/float64(p.burst.n), (1-loss)/loss) // a very high loss needs longer bursts
	if lost {
		return 1 - recovery
	}
	return recovery * loss / (1 - loss)
}

// delay has a mean of half the noise in every shape.
func (p *phase) delay(random *rand.Rand) time.Duration {
	var times float64
	switch p.shape.name {
	case normal:
		times = max(0, 0.5+random.NormFloat64()/6)
	case heavyTailed: // Lomax, with shape 2
		times = (1/math.Sqrt(1-random.Float64()) - 1) / 2
	default:
		times = random.Float64()
	}
	return time.Duration(min(times, longestTail) * float64(p.noise.Duration))
}
