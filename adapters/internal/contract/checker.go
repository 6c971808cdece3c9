package contract

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// A line of the journal is one of these, a process, a key and a position.
const (
	lineEffect   = "effect"
	lineFinished = "finished" // the guard has recorded the effect
	lineRefused  = "refused"  // a redelivery, which the guard kept from having one
)

// checker judges the journal alone, and knows nothing of the consumer.
type checker struct {
	journal io.Reader
	partial []byte

	expected, next map[string]int // by key
	firsts         int
	refused        int
	byProcess      map[string]int
	unfinished     map[[2]string]string // the process of an effect that the guard has not recorded
	killed         string               // the killed process, if any yet; only its messages may repeat
	repeats        int
	wrong          []string
}

func newChecker(t *testing.T, path string, input []Message) *checker {
	file, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = file.Close() })
	return checkerOf(file, input)
}

func checkerOf(journal io.Reader, input []Message) *checker {
	c := &checker{journal: journal, expected: map[string]int{}, next: map[string]int{}, byProcess: map[string]int{}, unfinished: map[[2]string]string{}}
	for _, m := range input {
		c.expected[m.Key]++
	}
	return c
}

func (c *checker) read(t *testing.T) {
	more, err := io.ReadAll(c.journal)
	if err != nil {
		t.Fatal(err)
	}
	text := slices.Concat(c.partial, more)
	end := bytes.LastIndexByte(text, '\n') + 1
	for line := range strings.Lines(string(text[:end])) {
		words := strings.Fields(line)
		c.note(words[0], words[1], words[2], words[3])
	}
	c.partial = text[end:]
}

func (c *checker) note(what, process, key, body string) {
	message := [2]string{key, body}
	switch pos, _ := strconv.Atoi(body); {
	case what == lineRefused:
		c.refused++
		return
	case what == lineFinished:
		delete(c.unfinished, message)
		return
	case pos < c.next[key]:
		c.repeats++
		if c.killed == "" || process == c.killed || c.unfinished[message] != c.killed {
			c.wrong = append(c.wrong, fmt.Sprintf("%s: %d had its effect twice, and was not running at the kill", key, pos))
		}
	case pos > c.next[key]:
		c.wrong = append(c.wrong, fmt.Sprintf("%s: process %s had the effect of %d before that of %d", key, process, pos, c.next[key]))
		fallthrough
	default:
		c.next[key] = pos + 1
		c.firsts++
	}
	c.unfinished[message] = process
	c.byProcess[process]++
}

func (c *checker) await(t *testing.T, firsts int, processes map[string]*process) {
	t.Helper()
	for movedAt, before := time.Now(), c.firsts; c.firsts < firsts; time.Sleep(20 * time.Millisecond) {
		c.read(t)
		if c.firsts > before {
			movedAt, before = time.Now(), c.firsts
		}
		for _, p := range processes {
			select {
			case <-p.exited:
				t.Fatalf("process %s has exited: %v", p.name, p.err)
			default:
			}
		}
		if len(c.wrong) > 0 {
			t.Fatal(c.wrong[0])
		}
		if time.Since(movedAt) > patience {
			t.Fatalf("stuck at %d effects", c.firsts)
		}
	}
}

func (c *checker) busiest() string {
	return slices.MaxFunc(slices.Sorted(maps.Keys(c.byProcess)), func(a, b string) int { return c.byProcess[a] - c.byProcess[b] })
}

func (c *checker) faults() []string {
	faults := slices.Clone(c.wrong)
	for key, count := range c.expected {
		if c.next[key] != count {
			faults = append(faults, fmt.Sprintf("%s: %d of %d messages had an effect", key, c.next[key], count))
		}
	}
	return faults
}

func (c *checker) summary() string {
	return fmt.Sprintf("%d effects, %d of them repeated; the guard refused %d redeliveries; effects by process: %v", c.firsts, c.repeats, c.refused, c.byProcess)
}
