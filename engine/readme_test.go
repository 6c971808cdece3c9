package engine_test

import (
	"os"
	"strings"
	"testing"
)

func TestReadmeShowsTheExampleThatRuns(t *testing.T) {
	read := func(name string) string {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		return strings.Join(strings.Fields(string(text)), " ")
	}
	_, shown, _ := strings.Cut(read("../README.md"), "```go ")
	shown, _, _ = strings.Cut(shown, "```")
	if shown == "" || !strings.Contains(read("example_test.go"), shown+"// Output:") {
		t.Errorf("the README's first Go block is not the body of Example:\n%s", shown)
	}
}
