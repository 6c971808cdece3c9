package spill

import (
	"bufio"
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestATemporaryFileIsPrivateAndHasNoName(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder)
	defer syscall.Umask(syscall.Umask(0))
	s := filled(t, 1, 1000, counted(100))
	must(t, s.wait())
	info, err := s.file.disk.Stat()
	must(t, err)
	if links := info.Sys().(*syscall.Stat_t).Nlink; info.Mode() != 0o600 || links != 0 || !strings.HasPrefix(s.file.disk.Name(), folder) {
		t.Errorf("%s has the mode %v and %d names", s.file.disk.Name(), info.Mode(), links)
	}
}

func TestAFullDiskIsAnErrorThatNamesTheFolder(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder)
	for _, count := range []int{20, 20_000} { // it shows only in Merge, or in Add already
		full, err := os.OpenFile("/dev/full", os.O_RDWR, 0)
		must(t, err)
		s := filled(t, 1, 1000, nil)
		s.file.disk, s.file.buffer = full, bufio.NewWriter(full)
		for _, r := range counted(count) {
			_ = s.Add(r.key[:1], 0, r.data) // the error must come again
		}
		got, err := merged(s)
		if len(got) > 0 || !errors.Is(err, syscall.ENOSPC) || !strings.Contains(err.Error(), folder+": no space left on device; set TMPDIR") {
			t.Errorf("%d records came, and: %v", len(got), err)
		}
	}
}
