package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"
)

// outputOf runs reseq in a folder that has t.csv.
func outputOf(t *testing.T, args ...string) (string, error) {
	command := exec.Command("reseq", args...)
	command.Dir = t.TempDir()
	if err := os.WriteFile(filepath.Join(command.Dir, "t.csv"), []byte("key,seq,arrival_ms\na,1,0\nb,1,5\na,3,10\na,2,20\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	output, err := command.CombinedOutput()
	return string(output), err
}

func TestAValueOutOfRangeNamesItsFlag(t *testing.T) {
	inGoTerms := regexp.MustCompile(`engine:|eventtime:|Config\.|\bu?int\b|panic`)
	for _, command := range newParser().Model.Children {
		if command.Name != "replay" && command.Name != "sort" { // the others have some of replay's flags
			continue
		}
		for _, flag := range command.Flags {
			kind := flag.Target.Type()
			if kind.Kind() == reflect.Pointer {
				kind = kind.Elem()
			}
			for _, value := range map[string][]string{
				"int": {"-1", "9223372036854775807"}, "int64": {"-1", "1e3"}, "uint64": {"-1", "18446744073709551615"},
				"Duration": {"-1s", "2562047h"}, "Share": {"0.0001%", "60%"},
			}[kind.Name()] {
				output, err := outputOf(t, command.Name, "t.csv", "--"+flag.Name, value)
				if inGoTerms.MatchString(output) || err != nil && !strings.Contains(output, "--"+flag.Name) {
					t.Errorf("%s --%s %s: %s", command.Name, flag.Name, value, output)
				}
			}
		}
	}
}

func TestOnlyKeyTakesSeveralColumns(t *testing.T) {
	for _, command := range newParser().Model.Children {
		for _, flag := range command.Flags {
			if !strings.HasPrefix(flag.Help, "Column ") || flag.Hidden || flag.Name == "key" {
				continue
			}
			name := "--" + flag.Name
			if err := run([]string{command.Name, "t.csv", name, "a", name, "b"}); err == nil || !strings.Contains(err.Error(), name+" is given twice") {
				t.Errorf("%s %s: %v", command.Name, name, err)
			}
		}
	}
}

func TestNamesDoNotActOnTheTerminal(t *testing.T) {
	const name = "a\x1b[2J\u009b\rb"
	for _, args := range [][]string{
		{"replay", "t.csv", name}, {"replay", name + "\x9b"}, {"replay", "--" + name}, {"sort", name}, {name},
		{"replay", "t.csv", "--hgrm", name + "/x"}, {"replay", "t.csv", "--metrics-csv", name + "/x"},
		{"report", "t.csv", "--messages", "4", "--rounds", "6", "-o", name, "--svg", name + "s"},
		{"compare", "t.csv", "--messages", "4", "--profile", "mem", "--profile-dir", name},
	} {
		if output, _ := outputOf(t, args...); strings.ContainsAny(output, "\x1b\u009b\r") || !utf8.ValidString(output) || !strings.Contains(output, `a\x1b[2J`) {
			t.Errorf("%q: %q", args, output)
		}
	}
}
