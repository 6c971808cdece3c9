package consumer_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// In a planted bug, BUG is true only in the run that looks for it, so one build serves all.
var plantedBugs = map[string]struct{ file, correct, broken, want string }{
	"the commit point ignores the backlog": {
		"assignment.go", "a.nextOffset; a.oldest != nil {", "a.nextOffset; a.oldest != nil && !BUG {", "a commit passes",
	},
	"finished messages need no room": {
		"assignment.go", "!a.oldest.waiting {", "!a.oldest.waiting && !BUG {", "uncommitted work is beyond its bound",
	},
	"held messages keep the awaited one out": {
		"assignment.go", "used := a.active\n", "used := a.active\n\tif BUG {\n\t\tused = a.uncommitted()\n\t}\n", "does not drain",
	},
	"a retry goes to the back": {
		"outcome.go", "\tit.failures++\n", "\tit.failures++\n\tif BUG {\n\t\tl.queue.push(l.queue.pop())\n\t}\n", "out of order",
	},
	"a failed dead letter counts": {
		"outcome.go", "case err == nil:", "case err == nil || BUG && step == StepDeadLetter:", "a commit passes|before its work is done",
	},
	"a failed save counts": {
		"outcome.go", "case step == StepAck:", "case step == StepAck || BUG && step == StepSave:", "not stored|before the last one is stored",
	},
	"a handler commits after a release": {
		"outcome.go", "case it.from.released ||", "case it.from.released && !BUG ||", "after a release",
	},
	"a partition that comes back has new lanes": {
		"assignment.go", "if s.keyLanes[partition.Topic] == nil {", "if s.keyLanes[partition.Topic] == nil || BUG && s.stats.Backlog == 0 && len(s.assigned) == 0 {", "two calls of a key at once",
	},
	"waiting goes on under back-pressure": {
		"scheduler.go", "now > s.now && s.admitsAll() &&", "now > s.now && (s.admitsAll() || BUG) &&", "a gap though nothing was lost",
	},
	"a repeat is acknowledged before its first copy": {
		"reorder.go", "r.repeatCount++\n", "r.repeatCount++\nif BUG {\nr.takeRepeats(l, d.Pos)\nd.Value.step = StepAck\nr.enqueue(l, d.Value)\n}\n", "before its work is done",
	},
	"a late message is taken for a repeat": {
		"reorder.go", "case l.progress.isLate(it.Pos) ||", "case l.progress.isLate(it.Pos) && !BUG ||", "unfinished or not stored|before its work is done",
	},
}

func TestPlantedBugsAreCaught(t *testing.T) {
	simulation := buildWithBugs(t)
	for name, bug := range plantedBugs {
		run := exec.CommandContext(t.Context(), simulation, "-test.run=^TestSimulation$", "-test.timeout=1m")
		run.Env = append(os.Environ(), "PLANTED_BUG="+name)
		if output, err := run.CombinedOutput(); err == nil || !regexp.MustCompile(`seed \d+: .*(`+bug.want+`)`).Match(output) {
			t.Errorf("%s: want a failure with %q, got:\n%.500s", name, bug.want, output)
		}
	}
}

func buildWithBugs(t *testing.T) (binary string) {
	sources := map[string]string{"planted.go": "package consumer\nimport \"os\"\nvar plantedBug = os.Getenv(\"PLANTED_BUG\")\n"}
	for name, bug := range plantedBugs {
		source, err := os.ReadFile(bug.file)
		if err != nil || strings.Count(string(source), bug.correct) != 1 {
			t.Fatalf("%s no longer has the place where %s: %v", bug.file, name, err)
		}
		if sources[bug.file] == "" {
			sources[bug.file] = string(source)
		}
		broken := strings.ReplaceAll(bug.broken, "BUG", fmt.Sprintf("(plantedBug == %q)", name))
		sources[bug.file] = strings.Replace(sources[bug.file], bug.correct, broken, 1)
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
	binary = filepath.Join(dir, "simulation.exe")
	build := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-overlay="+filepath.Join(dir, "overlay.json"), "-o", binary)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return binary
}
