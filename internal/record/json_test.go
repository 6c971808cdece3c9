package record

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// The keys come from the source, because some appear only for some inputs or timings.
func TestJSONKeys(t *testing.T) {
	tag := regexp.MustCompile("`json:\"(\\w+)")
	var lines []string
	for _, pattern := range []string{"../*/*.go", "../../cmd/reseq/*.go"} {
		files, err := filepath.Glob(pattern)
		if err != nil {
			t.Fatal(err)
		}
		for _, file := range slices.DeleteFunc(files, func(file string) bool { return strings.HasSuffix(file, "_test.go") }) {
			text, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			for _, match := range tag.FindAllStringSubmatch(string(text), -1) {
				lines = append(lines, filepath.Base(filepath.Dir(file))+": "+match[1])
			}
		}
	}
	slices.Sort(lines)
	Check(t, "../../api/json.txt", slices.Compact(lines))
}
