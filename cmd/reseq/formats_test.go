package main

import (
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// Captures cannot stand in a script, so these scripts find their files beside them.
func TestFilesAsToolsWriteThem(t *testing.T) {
	const dir = "testdata/formats"
	testscript.Run(t, testscript.Params{
		Files: []string{dir + "/inspect.txtar", dir + "/logs.txtar", dir + "/sort.txtar", dir + "/tables.txtar"},
		Setup: func(env *testscript.Env) error { return os.CopyFS(env.WorkDir, os.DirFS(dir)) },
	})
}
