// Package planted builds a package's tests with bugs in it, to show that they can fail.
package planted

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// Bug replaces the one place in a file that reads Correct. In Broken, BUG is true only in the run
// that looks for this bug, so one build serves all. That run must fail, with output that matches Want.
// Tests, unless empty, is a narrower pattern than that of Check.
type Bug struct{ File, Correct, Broken, Want, Tests string }

// Check runs the tests that match a pattern once for each bug. The package is that of the calling test.
// Under -short it skips the test.
func Check(t *testing.T, packageName, tests string, bugs map[string]Bug) {
	if testing.Short() {
		t.Skip("planted bugs need a build of their own")
	}
	binary := build(t, packageName, bugs)
	for name, bug := range bugs {
		run := exec.CommandContext(t.Context(), binary, "-test.run="+cmp.Or(bug.Tests, tests), "-test.failfast", "-test.timeout=1m")
		run.Env = append(os.Environ(), "PLANTED_BUG="+name)
		if output, err := run.CombinedOutput(); err == nil || !regexp.MustCompile(bug.Want).Match(output) {
			t.Errorf("%s: want a failure with %q, got:\n%.500s", name, bug.Want, output)
		}
	}
}

func build(t *testing.T, packageName string, bugs map[string]Bug) (binary string) {
	sources := map[string]string{"planted.go": "package " + packageName + "\nimport \"os\"\nvar plantedBug = os.Getenv(\"PLANTED_BUG\")\n"}
	for name, bug := range bugs {
		source, err := os.ReadFile(bug.File)
		if err != nil || strings.Count(string(source), bug.Correct) != 1 {
			t.Fatalf("%s no longer has the place where %s: %v", bug.File, name, err)
		}
		if sources[bug.File] == "" {
			sources[bug.File] = string(source)
		}
		broken := strings.ReplaceAll(bug.Broken, "BUG", fmt.Sprintf("(plantedBug == %q)", name))
		sources[bug.File] = strings.Replace(sources[bug.File], bug.Correct, broken, 1)
	}
	dir, replaced := t.TempDir(), map[string]string{}
	for file := range sources {
		replaced[file] = filepath.Join(dir, file)
	}
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": replaced})
	if err != nil {
		t.Fatal(err)
	}
	sources["overlay.json"] = string(overlay)
	for file, text := range sources {
		if err := os.WriteFile(filepath.Join(dir, file), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	binary = filepath.Join(dir, "planted.exe")
	build := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-overlay="+filepath.Join(dir, "overlay.json"), "-o", binary)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return binary
}
