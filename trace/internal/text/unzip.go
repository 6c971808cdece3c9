package text

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
)

// Logs shrink some 5 to 50 times, and gzip can reach 1,032.
const maxUnzipped, maxUnzipRatio, freeUnzipped = 64 << 30, 300, 32 << 20

// Unzipped returns the content of r, gzipped or not.
func Unzipped(r io.Reader) (*bufio.Reader, error) {
	input := bufio.NewReaderSize(r, readBytes)
	if magic, err := input.Peek(2); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	} else if string(magic) != "\x1f\x8b" {
		return input, nil
	}
	u := &unzipper{zipped: io.LimitedReader{R: input, N: maxUnzipped}, isBetweenMembers: true}
	u.source = bufio.NewReader(&u.zipped)
	return bufio.NewReaderSize(u, readBytes), nil
}

// unzipper refuses what grows beyond any real trace, as soon as it does. It takes the members
// of a file one by one, because gzip.Reader would keep the end of each until the next has begun.
type unzipper struct {
	member           gzip.Reader
	isBetweenMembers bool
	source           *bufio.Reader
	zipped           io.LimitedReader // counts down from maxUnzipped
	unzipped         int64
	err              error
}

func (u *unzipper) Read(p []byte) (n int, err error) {
	for n == 0 && u.err == nil {
		n, u.err = u.readMember(p)
	}
	u.unzipped += int64(n)
	switch {
	case u.unzipped > min(maxUnzipped, freeUnzipped+maxUnzipRatio*(maxUnzipped-u.zipped.N)):
		return 0, errors.New("the file unzips to more than 64 GiB or 300 times its size; if that is right, pipe it through zcat")
	case u.err != nil && !errors.Is(u.err, io.EOF):
		// The cause is not wrapped, as a reader of packets would take it for the end of a capture.
		return n, fmt.Errorf("the gzip file is cut short or damaged (%s)", u.err.Error())
	}
	return n, u.err
}

func (u *unzipper) readMember(p []byte) (int, error) {
	if u.isBetweenMembers {
		if err := u.member.Reset(u.source); err != nil {
			return 0, err
		}
		u.member.Multistream(false)
	}
	n, err := u.member.Read(p)
	u.isBetweenMembers = errors.Is(err, io.EOF)
	if u.isBetweenMembers {
		return n, nil
	}
	return n, err
}
