package sort

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

func linesInAnyOrder(text string) []string { return slices.Sorted(strings.Lines(text)) }

// sendInBursts pauses now and then for longer than any line may wait. It returns the output and the result.
func (l *live) sendInBursts(random *rand.Rand, lines []string) (string, error) {
	for len(lines) > 0 {
		burst := min(1+random.IntN(60), len(lines))
		l.send(0, strings.Join(lines[:burst], ""))
		lines = lines[burst:]
		time.Sleep(time.Duration(random.IntN(4)/3) * 5 * time.Second)
	}
	_ = l.pipes[0].Close() // it never fails
	err := <-l.result
	return l.output.String(), err
}

// The lines are written so that their order as text is the right one.
func TestAStreamLosesNothingAndFailsIfItIsOutOfOrder(t *testing.T) {
	outcomes := map[bool]int{}
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 1))
		jitter, hasOutliers := []int{0, 0, 2, 30}[random.IntN(4)], random.IntN(3) == 0
		byTime := seed%2 == 0
		lines := make([]string, 20+random.IntN(200))
		for i := range lines {
			n, far := i+random.IntN(jitter+1), 0
			if hasOutliers && random.IntN(60) == 0 {
				far = 1 + random.IntN(3)
			}
			lines[i] = fmt.Sprintf(`{"seq":%d}`+"\n", 1_000_000*(1+far)+n)
			if byTime {
				lines[i] = fmt.Sprintf("%d-03-31T10:%02d:%02dZ\n", 2025+far, n/60, n%60)
			}
		}
		options := streaming.with("capacity", []int{5, 1000}[random.IntN(2)])
		runLive(t, options, 1, nil, func(l *live) {
			output, err := l.sendInBursts(random, lines)
			isSorted := slices.IsSorted(slices.Collect(strings.Lines(output)))
			outcomes[isSorted]++
			if !slices.Equal(linesInAnyOrder(output), slices.Sorted(slices.Values(lines))) || isSorted != (err == nil) {
				t.Errorf("seed %d: %v\n%s\n%s", seed, err, output, l.notes)
			}
		})
	}
	if outcomes[true] < 50 || outcomes[false] < 50 {
		t.Errorf("sorted or not: %v", outcomes)
	}
}

func TestAWrongYearMakesNoOtherLineLate(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 2))
		contents := make([]string, 1+random.IntN(3))
		const count = 1500
		wrong := []int{0, 1, batchLines - 1, batchLines, count - 1, random.IntN(count)}[seed%6]
		for file := range contents {
			var content strings.Builder
			for i := range count {
				at, text := time.Unix(1_743_400_000+int64(i+random.IntN(3)), 0).UTC(), "good"
				if file == 0 && i == wrong {
					at, text = at.AddDate([]int{-1, 1, 20}[random.IntN(3)], 0, 0), "wrong"+strings.Repeat("!", 1000*random.IntN(2))
				}
				fmt.Fprintln(&content, at.Format(time.RFC3339), text)
			}
			contents[file] = content.String()
		}
		inputs := files(contents...)
		for i := range inputs {
			inputs[i].IsLive = seed/6%2 == 0
		}
		output, said := sorted(t, Options{}.with("lateness", "2s"), inputs)
		good := slices.DeleteFunc(slices.Collect(strings.Lines(output)), func(line string) bool { return strings.Contains(line, "wrong") })
		if !slices.IsSorted(good) || strings.Count(output, "\n") != count*len(contents) {
			t.Errorf("seed %d: %s", seed, said)
		}
	}
}

func TestARestartLosesNoRow(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 3))
		length := []int{3, 40, 900, 3000}[seed%4]
		var lines []string
		for run := range 3 {
			for pos := range length {
				lines = append(lines, fmt.Sprintf(`{"run":%d,"seq":%d}`+"\n", run, pos))
			}
		}
		options := streaming
		options.Unique = seed/4%2 == 0
		runLive(t, options, 1, nil, func(l *live) {
			if output, _ := l.sendInBursts(random, lines); !slices.Equal(linesInAnyOrder(output), slices.Sorted(slices.Values(lines))) {
				t.Errorf("seed %d: %d lines of %d\n%s", seed, strings.Count(output, "\n"), len(lines), l.notes)
			}
		})
		input := strings.Join(lines, "")
		if output, said := sorted(t, options, files(input)); !slices.Equal(linesInAnyOrder(output), linesInAnyOrder(input)) {
			t.Errorf("seed %d: from a file, %s", seed, said)
		}
	}
}
