//go:build unix

package main

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/exec"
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
