package sort

import (
	"errors"
	"io"

	"github.com/reseq/reseq/cmd/reseq/internal/spill"
)

// recording lets the start of a pipe be read again.
type recording struct {
	open func() (io.ReadCloser, error)
	pipe io.ReadCloser // nil until it is opened
	kept *spill.File
	end  error // why nothing more comes from the pipe
}

// replay returns a reader of all the pipe. Unless that keeps what it reads, it must be the last.
func (r *recording) replay(keeps bool) (io.Reader, error) {
	if r.pipe == nil && r.end == nil {
		pipe, err := r.open()
		if err != nil {
			r.end = err
			return nil, err
		}
		r.pipe = pipe
	}
	rest := readerFunc(func(p []byte) (int, error) { return r.read(p, keeps) })
	return io.MultiReader(io.NewSectionReader(r.kept, 0, r.kept.Size()), rest), r.kept.Flush()
}

// read never asks a pipe that has ended, as a terminal would wait again.
func (r *recording) read(p []byte, keeps bool) (n int, err error) {
	if r.end == nil {
		n, r.end = r.pipe.Read(p)
	}
	if keeps && n > 0 {
		if _, err := r.kept.Write(p[:n]); err != nil {
			r.end = err
		}
	}
	return n, r.end
}

// recordRest reads the pipe to its end, unless it cannot be kept.
func (r *recording) recordRest() error {
	buffer := make([]byte, 64<<10)
	for r.end == nil {
		_, _ = r.read(buffer, true)
	}
	if isOfDisk(r.end) {
		return r.end
	}
	return nil // the pipe's own error comes again in the replay
}

func isOfDisk(err error) bool {
	_, is := errors.AsType[*spill.FileError](err)
	return is
}

func (r *recording) close() {
	if r.pipe != nil {
		_ = r.pipe.Close() // it is only read
	}
	r.kept.Close()
}
