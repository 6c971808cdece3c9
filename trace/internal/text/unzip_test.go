package text

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"testing/iotest"
)

// compressed runs a real tool. In CI it must be there.
func compressed(t *testing.T, tool, content string) []byte {
	words := strings.Fields(tool)
	if _, err := exec.LookPath(words[0]); err != nil && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	command := exec.Command(words[0], append(words[1:], "-c")...)
	command.Stdin = strings.NewReader(content)
	file, err := command.Output()
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func unzipAll(file []byte) (string, error) {
	content, err := Unzipped(bytes.NewReader(file))
	if err != nil {
		return "", err
	}
	all, err := io.ReadAll(content)
	return string(all), err
}

func TestUnzipWhatTheToolsWrite(t *testing.T) {
	var log strings.Builder
	for i := range 200 {
		fmt.Fprintf(&log, "%d line\n", i*i)
	}
	for _, tool := range []string{"gzip", "zstd", "pzstd", "xz -0", "xz -0 --block-size=500", "bzip2"} {
		t.Run(tool, func(t *testing.T) {
			file, empty := compressed(t, tool, log.String()), compressed(t, tool, "")
			if got, err := unzipAll(bytes.Join([][]byte{empty, file, file}, nil)); err != nil || got != log.String()+log.String() {
				t.Errorf("joined files give %d bytes, %v", len(got), err)
			}
			const afterMarks = 13 // those of the formats, and the frame that pzstd puts first
			for length := afterMarks; length < len(file); length++ {
				if got, err := unzipAll(file[:length]); err == nil || !strings.Contains(err.Error(), "cut short") || !strings.HasPrefix(log.String(), got) {
					t.Fatalf("%d of %d bytes give %d, %v", length, len(file), len(got), err)
				}
			}
		})
	}
}

func TestUnzipHasLimits(t *testing.T) {
	bomb := strings.Repeat("\n", 2*freeUnzipped)
	for _, tc := range []struct{ tool, content, want string }{
		{"zstd", bomb, "300 times its size; if that is right, pipe it through zstd -dc"},
		{"zstd --long=28", "a\n", "more than 128 MiB"},
		{"xz --lzma2=dict=192MiB,mf=hc3,mode=fast", "a\n", "more than 128 MiB"},
	} {
		t.Run(tc.tool, func(t *testing.T) {
			if _, err := unzipAll(compressed(t, tc.tool, tc.content)); err == nil || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestAShortLineIsPlainWithNoWaitForMore(t *testing.T) {
	for _, line := range []string{"1\n", "BZh9 x\n", "(\n"} {
		if _, err := Unzipped(io.MultiReader(strings.NewReader(line), iotest.ErrReader(io.ErrNoProgress))); err != nil {
			t.Errorf("%q: %v", line, err)
		}
	}
}
