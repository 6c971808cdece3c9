package main

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"reseq": main}) }

func TestScripts(t *testing.T) {
	traces, err := filepath.Abs(cmp.Or(os.Getenv("RESEQ_TRACES"), "../../../shared/traces"))
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:   "testdata",
		Cmds:  map[string]func(*testscript.TestScript, bool, []string){"fails": fails},
		Setup: func(env *testscript.Env) error { env.Setenv("TRACES", traces); return nil },
		Condition: func(string) (bool, error) { // [traces]; in CI they must be there
			_, err := os.Stat(traces)
			return err == nil || os.Getenv("CI") != "", nil
		},
	})
}

// fails STATUS ARGS... runs reseq, and expects that exit status and an error of one line.
func fails(ts *testscript.TestScript, _ bool, args []string) {
	exit, ok := errors.AsType[*exec.ExitError](ts.Exec("reseq", args[1:]...))
	if !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit status %s", exit, args[0])
	}
	if _, message, _ := strings.Cut(ts.ReadFile("stderr"), "reseq: "); strings.Count(message, "\n") != 1 {
		ts.Fatalf("the error is not one line")
	}
}
