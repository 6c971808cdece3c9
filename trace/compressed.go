package trace

import (
	"io"

	"github.com/reseq/reseq/trace/internal/text"
)

// IsCompressed reads the start of r, and reports whether Open would decompress it.
func IsCompressed(r io.Reader) bool { return text.IsZipped(r) }
