package scenarios

import "github.com/reseq/reseq/internal/setting"

// Share is a fraction from 0 to 1.
type Share float64

// UnmarshalText reads a percentage such as "1.5%", or a fraction below 1.
func (s *Share) UnmarshalText(text []byte) error {
	value, err := setting.ParseShare(string(text))
	*s = Share(value)
	return atText(text, err)
}
