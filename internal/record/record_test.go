package record

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOnlyAdditionsCanBeRecorded(t *testing.T) {
	file := filepath.Join(t.TempDir(), "api.txt")
	if err := os.WriteFile(file, []byte("a\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for i, step := range []struct {
		today string
		add   bool
		want  string
	}{
		{"a", false, ""},
		{"b a", false, "new;"},
		{"b a", true, ""},
		{"a b", false, ""},
		{"a", false, "removed"},
		{"a c", true, "removed"},
		{"a b", false, ""},
	} {
		err := check(file, strings.Fields(step.today), step.add)
		if (err == nil) != (step.want == "") || err != nil && !strings.HasPrefix(err.Error(), step.want) {
			t.Errorf("step %d: got %v, want %q", i, err, step.want)
		}
	}
}
