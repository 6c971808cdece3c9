package scenarios

import "testing"

func TestTheLimitIsOnTheMessagesThatArrive(t *testing.T) {
	const outage = "repeat_phases = true\n[[phase]]\nmessages = 1000\n[[phase]]\nmessages = 3000\nloss = '100%'"
	for text, most := range map[string]int64{
		"seed = 1": 20_000_000, "feeds = 2": 10_000_000, "loss = '50%'": 40_040_040, "duplicates = '25%'": 16_016_016, outage: 80_000_000,
	} {
		for _, messages := range []int64{most, most + 1} {
			_, err := openScenario(text, Options{Messages: &messages, MaxArrivals: 20_000_000})
			if (err != nil) != (messages > most) {
				t.Errorf("%q with %d messages: got %v", text, messages, err)
			}
		}
	}
}
