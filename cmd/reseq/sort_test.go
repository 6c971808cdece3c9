//go:build unix

package main

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestSortWritesWhatItHoldsOnCtrlC(t *testing.T) {
	command := exec.Command("reseq", "sort", "--first", "1", "--max-wait", "0")
	stdin, inErr := command.StdinPipe()
	stdout, outErr := command.StdoutPipe()
	if err := errors.Join(inErr, outErr, command.Start()); err != nil {
		t.Fatal(err)
	}
	_, writeErr := io.WriteString(stdin, "seq\n4\n3\n1\n")
	output := bufio.NewReader(stdout)
	start, readErr := output.ReadString('1')
	signalErr := command.Process.Signal(os.Interrupt)
	rest, restErr := io.ReadAll(output)
	if err := errors.Join(writeErr, readErr, signalErr, restErr); err != nil {
		t.Fatal(err)
	}
	if err := command.Wait(); start+string(rest) != "seq\n1\n3\n4\n" || command.ProcessState.ExitCode() != 130 {
		t.Errorf("got %q, %v", start+string(rest), err)
	}
}

func TestSortEndsSilentlyOnAClosedOutput(t *testing.T) {
	r, w, err := os.Pipe()
	if err = errors.Join(err, r.Close()); err != nil {
		t.Fatal(err)
	}
	defer w.Close() //nolint:errcheck // nothing reads it
	var stderr strings.Builder
	command := exec.Command("reseq", "sort")
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader("2\n1\n"), w, &stderr
	if err := command.Run(); command.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGPIPE || strings.Contains(stderr.String(), "reseq:") {
		t.Errorf("got %v: %s", err, &stderr)
	}
}

func TestSortWritesEventsToANamedPipe(t *testing.T) {
	path := filepath.Join(t.TempDir(), "events")
	command := exec.Command("reseq", "sort", "--max-wait", "1s", "--unique", "--events", path)
	command.Stdin = strings.NewReader("seq\n1\n1\n")
	if err := errors.Join(syscall.Mkfifo(path, 0o600), command.Start()); err != nil {
		t.Fatal(err)
	}
	events, err := os.ReadFile(path)
	if err = errors.Join(err, command.Wait()); err != nil || !strings.HasSuffix(string(events), "\ndrop,duplicate,stdin,3,,1,1,1\n") {
		t.Errorf("got %q, %v", events, err)
	}
}

func TestSortWritesEventsBetweenItsNotes(t *testing.T) {
	stderr, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	if err != nil {
		t.Fatal(err)
	}
	command := exec.Command("reseq", "sort", "--max-wait", "1s", "--events", "/dev/stderr")
	command.Stdin, command.Stderr = strings.NewReader("seq\n1\n3\n"), stderr
	runErr := command.Run()
	said, err := os.ReadFile(stderr.Name())
	if err = errors.Join(runErr, err, stderr.Close()); err != nil || !strings.Contains(string(said), "text\nstdin: position from \"seq\"\nskip,flush,,,,2,1,\n2 lines") {
		t.Errorf("got %q, %v", said, err)
	}
}

func TestTheDocumentedPythonRuns(t *testing.T) {
	if _, err := exec.LookPath("python3"); err != nil && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	code := example(t, "sort.md", "python")
	_, want, _ := strings.Cut(code, "# Output:\n")
	output, err := exec.CommandContext(t.Context(), "python3", "-c", code).Output()
	if err != nil || string(output) != strings.ReplaceAll(want, "# ", "") {
		t.Errorf("got %q, %v", output, err)
	}
}
