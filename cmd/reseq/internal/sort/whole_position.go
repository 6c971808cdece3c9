package sort

import (
	"context"
	"errors"
)

func (w *whole) byPosition(context.Context) error { return errors.ErrUnsupported }
