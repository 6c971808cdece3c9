package sort

import (
	"bytes"
	"io"

	"github.com/reseq/reseq/cmd/reseq/internal/spill"
)

// recording lets the start of a pipe be read again.
type recording struct {
	open func() (io.ReadCloser, error)
	pipe io.ReadCloser // nil until it is opened
	end  error         // why nothing more comes from it

	// What has been read: the start in memory, and the rest in a file.
	start  []byte
	budget int
	rest   *spill.File // or nil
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
	parts := []io.Reader{bytes.NewReader(r.start)}
	if r.rest != nil {
		parts = append(parts, io.NewSectionReader(r.rest, 0, r.rest.Size()))
	}
	return io.MultiReader(append(parts, readerFunc(func(p []byte) (int, error) { return r.read(p, keeps) }))...), nil
}

// read never asks a pipe that has ended, as a terminal would wait again.
func (r *recording) read(p []byte, keeps bool) (n int, err error) {
	if r.end == nil {
		n, r.end = r.pipe.Read(p)
	}
	if keeps && n > 0 {
		if err := r.keep(p[:n]); err != nil {
			r.end = err
		}
	}
	return n, r.end
}

func (r *recording) keep(text []byte) (err error) {
	if r.rest == nil && len(r.start)+len(text) <= r.budget {
		r.start = append(r.start, text...)
		return nil
	}
	if r.rest == nil {
		if r.rest, err = spill.NewFile(); err != nil {
			return err
		}
	}
	_, err = r.rest.Write(text)
	return err
}

// recordRest reads the pipe to its end. An error comes again in the replay.
func (r *recording) recordRest() {
	buffer := make([]byte, 64<<10)
	for r.end == nil {
		_, _ = r.read(buffer, true)
	}
}

func (r *recording) close() {
	if r.pipe != nil {
		_ = r.pipe.Close() // it is only read
	}
	if r.rest != nil {
		r.rest.Close()
	}
}
