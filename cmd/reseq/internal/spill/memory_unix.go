//go:build unix

package spill

import "golang.org/x/sys/unix"

// mapTemporary first writes the whole file, as a full disk would otherwise show only as a crash at some later access.
func mapTemporary(size int) ([]byte, error) {
	f, err := createTemporary()
	if err != nil {
		return nil, explain(err)
	}
	defer f.Close()               //nolint:errcheck // the mapping keeps it
	zeros := make([]byte, 16<<10) // the system may map all of one write at each access
	for written := 0; written < size; written += len(zeros) {
		if _, err := f.Write(zeros); err != nil {
			return nil, explain(err)
		}
	}
	mapping, err := unix.Mmap(int(f.Fd()), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	return mapping, explain(err)
}

// giveBack keeps the content, which is the file's. If it fails, the pages merely stay.
func giveBack(mapping []byte) { _ = unix.Madvise(mapping, unix.MADV_DONTNEED) }

func unmap(mapping []byte) { _ = unix.Munmap(mapping) } // it fails only for what is no mapping
