package outlier

import (
	"iter"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/reseq/reseq/engine"
)

const (
	day  = 24 * time.Hour
	year = 365 * day
	now  = engine.Time(55 * year)
)

// recorded has 2,000 times, about 10 ms apart and a little out of order, from senders that take turns.
func recorded(senders int, shift func(i int) time.Duration) iter.Seq2[uint32, engine.Time] {
	return func(yield func(uint32, engine.Time) bool) {
		random := rand.New(rand.NewPCG(1, 1))
		for i := range 2000 {
			if !yield(uint32(i%senders), now.Add(time.Duration(10*i+random.IntN(50))*time.Millisecond+shift(i))) {
				return
			}
		}
	}
}

func when(condition bool, d time.Duration) time.Duration {
	if condition {
		return d
	}
	return 0
}

func indexes(found []Time) (list []int) {
	for _, o := range found {
		list = append(list, o.Index)
	}
	return list
}

func span(from, to int) (list []int) {
	for i := from; i < to; i++ {
		list = append(list, i)
	}
	return list
}

func TestWrongTimesAreFoundAndMended(t *testing.T) {
	scattered := func(count int) []int {
		return slices.Sorted(slices.Values(rand.New(rand.NewPCG(2, 2)).Perm(2000)[:count]))
	}
	offsets := map[string]func(i int) time.Duration{
		"next year": func(int) time.Duration { return year },
		"1970":      func(int) time.Duration { return -55 * year },
		"both":      func(i int) time.Duration { return year - when(i%2 == 0, 56*year) },
	}
	for where, wrong := range map[string][]int{
		"one": {700}, "the first": {0}, "the last": {1999}, "next to the ends": {1, 1998},
		"the first five": span(0, 5), "the last five": span(1995, 2000), "a run": span(700, 730),
		"every other": {700, 702, 704, 706}, "1%": scattered(20), "5%": scattered(100),
	} {
		for name, offset := range offsets {
			for _, senders := range []int{1, 3, 400, 2000} {
				times := recorded(senders, func(i int) time.Duration { return when(slices.Contains(wrong, i), offset(i)) })
				found := FindTimes(times, senders, 0)
				if got := indexes(found); !slices.Equal(got, wrong) {
					t.Errorf("%s, %s, of %d senders: got %v, want %v", where, name, senders, got, wrong)
					continue
				}
				for _, o := range found {
					if (o.Ahead-offset(o.Index)).Abs() > time.Minute || int(o.Key) != o.Index%senders {
						t.Errorf("%s, %s, of %d senders: got %+v", where, name, senders, o)
					}
				}
				for _, at := range Mend(times, found) {
					if at.Sub(now).Abs() > time.Minute {
						t.Errorf("%s, %s, of %d senders: a mended time is %v off", where, name, senders, at.Sub(now))
					}
				}
			}
		}
	}
}

func TestWhatIsNoOutlier(t *testing.T) {
	for name, shift := range map[string]func(i int) time.Duration{
		"a pause":                 func(i int) time.Duration { return when(i >= 700, year) },
		"pauses at the ends":      func(i int) time.Duration { return when(i > 0, 7*day) + when(i == 1999, 7*day) },
		"a row between pauses":    func(i int) time.Duration { return when(i >= 700, day) + when(i > 700, day) },
		"bursts":                  func(i int) time.Duration { return time.Duration(i/20) * time.Hour },
		"a clock set back":        func(i int) time.Duration { return when(i >= 700, -year) },
		"a clock set late":        func(i int) time.Duration { return when(i < 200, -55*year) },
		"often late, for a while": func(i int) time.Duration { return when(i/20%4 == 2, -5*time.Minute) },
	} {
		for _, senders := range []int{1, 3} {
			if found := FindTimes(recorded(senders, shift), senders, 0); len(found) > 0 {
				t.Errorf("%s, of %d senders: got %v", name, senders, indexes(found))
			}
		}
	}
}

func TestOtherSendersJudgeASendersLastTime(t *testing.T) {
	const senders = 20
	for name, c := range map[string]struct {
		shift func(i int) time.Duration
		want  []int
	}{
		"a jump":                           {func(i int) time.Duration { return when(i == 1980, time.Hour) }, []int{1980}},
		"a pause of all":                   {func(i int) time.Duration { return when(i >= 1980, time.Hour) }, nil},
		"a pause, and a clock that is off": {func(i int) time.Duration { return when(i >= 1980, time.Hour) + when(i%senders == 5, day) }, nil},
	} {
		if got := indexes(FindTimes(recorded(senders, c.shift), senders, 0)); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestAGivenLimitWins(t *testing.T) {
	times := recorded(1, func(i int) time.Duration { return when(i == 500, 10*time.Second) + when(i == 900, day) })
	for limit, want := range map[time.Duration][]int{time.Second: {500, 900}, 0: {900}, 2 * day: nil} {
		if got := indexes(FindTimes(times, 1, limit)); !slices.Equal(got, want) {
			t.Errorf("%v: got %v", limit, got)
		}
	}
}

func TestShortRecordings(t *testing.T) {
	const far = 24 * 3600
	for name, c := range map[string]struct{ seconds, want []int }{
		"none":             {nil, nil},
		"too few":          {[]int{1, far, 2}, nil},
		"behind":           {[]int{1, 2, 3, 4, 5, 6, -far, 7}, []int{6}},
		"next to last":     {[]int{1, 2, 3, 4, 5, far, 6}, []int{5}},
		"the first":        {[]int{far, 1, 2, 3}, []int{0}},
		"two in a row":     {[]int{1, 2, 3, far, far, 4, 5, 6}, []int{3, 4}},
		"a clock set back": {[]int{far, far + 1, far + 2, far + 3, far + 4, far + 5, 1, 2, 3, 4, 5, 6}, nil},
		"a slow stream":    {[]int{far, 3 * far, 4 * far, 5 * far, 2 * far, 6 * far, 7 * far, 8 * far}, nil},
	} {
		times := func(yield func(uint32, engine.Time) bool) {
			for _, s := range c.seconds {
				yield(0, engine.Time(s)*engine.Time(time.Second))
			}
		}
		if got := indexes(FindTimes(times, 0, 0)); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
