package scenarios

import (
	"math"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// Share is a fraction from 0 to 1.
type Share float64

// UnmarshalText reads a percentage such as "1.5%", or a fraction below 1.
func (s *Share) UnmarshalText(text []byte) error {
	number, isPercent := strings.CutSuffix(strings.TrimSpace(string(text)), "%")
	value, err := strconv.ParseFloat(strings.Replace(strings.TrimSpace(number), ",", ".", 1), 64)
	if isPercent {
		value /= 100
	}
	*s = Share(value)
	switch {
	case err != nil:
		return unstable.NewParserError(text, `%q is not a share such as "1%%"`, text)
	case !s.valid() && (isPercent || value < 0 || value > 100 || math.IsNaN(value)):
		return unstable.NewParserError(text, "%q is not from 0%% to 100%%", text)
	case !isPercent && value >= 1:
		return unstable.NewParserError(text, `%s as a fraction is 100%% or more; for a percentage write "%s%%"`, number, number)
	}
	return nil
}

func (s Share) valid() bool { return s >= 0 && s <= 1 }
