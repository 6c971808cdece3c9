package extra

import (
	"errors"
	"math"
)

// CheckRanges names by their flags the settings that the engine would refuse by their fields.
func CheckRanges(first *uint64, adaptLate float64, maxKeys int) error {
	switch {
	case first != nil && *first == math.MaxUint64:
		return errors.New("--first must be from 0 to 2^64-2")
	case !IsAdaptLate(adaptLate):
		return errors.New("--adapt-late must be from 0.001% to 50%")
	case maxKeys > math.MaxInt32:
		return errors.New("--max-keys must be from 0 to 2,147,483,647")
	}
	return nil
}

// IsAdaptLate reports whether the engine takes this share.
func IsAdaptLate(share float64) bool { return share == 0 || share >= 0.001/100 && share <= 0.5 }
