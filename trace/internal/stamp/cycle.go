package stamp

import "time"

const oneDay = 24 * time.Hour

// A cycle counts the years of dates that show none, or the days of times that show no date.
// Logs go forward, with pauses of any length, and step back only a little.
type cycle struct {
	period     time.Duration
	mostBack   time.Duration // a longer step back is a step into the next turn
	mostAcross time.Duration // the same for a step back into the turn before

	position time.Duration // of the latest time, in its turn
	turn     int
	// Lines in no order would seem to go round and round, so they are all kept in one turn.
	isShuffled       bool
	steps, longBacks int
}

func years() cycle {
	return cycle{period: 366 * oneDay, mostBack: 92 * oneDay, mostAcross: 62 * oneDay}
}

func days() cycle { return cycle{period: oneDay, mostBack: 12 * time.Hour, mostAcross: 3 * time.Hour} }

// advance returns the turn of the next time, counted from that of the first.
func (c *cycle) advance(position time.Duration) int {
	switch step := position - c.position; {
	case c.steps == 0 || c.isShuffled:
	case step < -c.mostBack:
		c.turn++
	case step > c.period-c.mostAcross:
		c.turn--
	case step < -c.period/24:
		c.longBacks++
	}
	c.position = position
	c.steps++
	return c.turn
}

// rewound returns the cycle with which to read the same times again.
func (c *cycle) rewound() cycle {
	return cycle{
		period: c.period, mostBack: c.mostBack, mostAcross: c.mostAcross,
		isShuffled: c.turn >= 2 && c.longBacks >= c.steps/10+2,
	}
}
