package sort

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reseq/reseq/trace"
)

// live is a run on pipes, in virtual time.
type live struct {
	t         *testing.T
	pipes     []*io.PipeWriter
	interrupt func()
	result    chan error

	mutex  sync.Mutex
	output strings.Builder
	notes  []string
	stall  time.Duration // of the next write
}

func runLive(t *testing.T, options Options, pipes int, inputs []Input, script func(l *live)) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		l := &live{t: t, interrupt: cancel, result: make(chan error, 1)}
		for range pipes {
			r, w := io.Pipe()
			defer w.Close() //nolint:errcheck // it never fails
			l.pipes, inputs = append(l.pipes, w), append(inputs, Input{IsLive: true, Open: func() (io.ReadCloser, error) { return r, nil }})
		}
		go func() { l.result <- Run(ctx, inputs, options, l, l.note) }()
		script(l)
	})
}

func (l *live) Write(p []byte) (int, error) {
	l.mutex.Lock()
	stall := l.stall
	l.stall = 0
	l.output.Write(p)
	l.mutex.Unlock()
	time.Sleep(stall)
	return len(p), nil
}

func (l *live) note(text string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.notes = append(l.notes, text)
}

// expectNotes checks how often the text has been said so far.
func (l *live) expectNotes(text string, want int) {
	l.t.Helper()
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if said := strings.Join(l.notes, "\n"); strings.Count(said, text) != want {
		l.t.Errorf("want %q %d times in:\n%s", text, want, said)
	}
}

// end closes the pipes, and checks the rest of the output and the result.
func (l *live) end(rest string, want error) {
	l.t.Helper()
	for _, pipe := range l.pipes {
		_ = pipe.Close() // it never fails
	}
	if err := <-l.result; !errors.Is(err, want) {
		l.t.Errorf("got %v, want %v", err, want)
	}
	l.expect(0, rest)
}

func (l *live) send(pipe int, text string) {
	if _, err := io.WriteString(l.pipes[pipe], text); err != nil {
		l.t.Fatal(err)
	}
	synctest.Wait()
}

// expect checks what has been written since its last call, after a time.
func (l *live) expect(after time.Duration, want string) {
	l.t.Helper()
	time.Sleep(after)
	synctest.Wait()
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if got := l.output.String(); got != want {
		l.t.Errorf("got %q, want %q", got, want)
	}
	l.output.Reset()
}

func inSeconds(lateness time.Duration) Options {
	return Options{Reading: trace.Options{TimeUnit: "s"}}.with("lateness", lateness)
}

func TestAPipeIsWrittenWhileItIsOpen(t *testing.T) {
	runLive(t, inSeconds(2*time.Second).with("max-wait", "3s"), 1, nil, func(l *live) {
		l.send(0, "11 b\n10 a\n13 c\n")
		l.expect(0, "10 a\n11 b\n")
		l.expect(3*time.Second-1, "")
		l.expect(1, "13 c\n")
		l.send(0, "12 late\n")
		l.expect(0, "12 late\n")
		l.end("", ErrOutOfOrder)
	})
}

func TestAPauseMakesNoLineLate(t *testing.T) {
	runLive(t, inSeconds(2*time.Second), 1, nil, func(l *live) {
		l.send(0, "10 a\n13 c\n")
		l.expect(time.Hour, "10 a\n")
		l.send(0, "12 b\n")
		l.expect(time.Hour, "")
		l.expectNotes("add --max-wait", 1)
		l.end("12 b\n13 c\n", nil)
	})
}

func TestAnOpenPipeWithNoFlagIsExplainedOnce(t *testing.T) {
	runLive(t, Options{}, 2, nil, func(l *live) {
		l.send(0, "3 c\n2 b\n")
		l.expect(adviceAfter-1, "")
		l.expectNotes("--max-wait", 0)
		l.expect(time.Hour, "")
		l.send(1, "1 a\n")
		l.expect(time.Hour, "")
		l.expectNotes("--max-wait", 1)
		l.end("1 a\n2 b\n3 c\n", nil)
	})
}

func TestAnEndedPipeIsNotExplained(t *testing.T) {
	runLive(t, Options{}, 1, nil, func(l *live) {
		l.stall = time.Hour
		l.send(0, "2 b\n1 a\n")
		l.end("1 a\n2 b\n", nil)
		l.expectNotes("--max-wait", 0)
	})
}

func TestAWrongYearBeforeAPause(t *testing.T) {
	at := func(year, second int) string { return fmt.Sprintf("%d-03-31T10:00:%02dZ x\n", year, second) }
	options := streaming
	options.DropsLate, options.AllowsDisorder = true, true
	runLive(t, options, 1, nil, func(l *live) {
		l.send(0, at(2025, 1)+at(2025, 2)+at(2026, 3))
		l.expect(time.Minute, at(2025, 1)+at(2025, 2)+at(2026, 3))
		l.send(0, at(2025, 5)+at(2025, 4)+at(2025, 6)+at(2025, 7))
		l.end(at(2025, 4)+at(2025, 5)+at(2025, 6)+at(2025, 7), nil)
	})
}

func TestEventsAreWrittenAsTheyHappen(t *testing.T) {
	events := &live{t: t}
	options := streaming.with("first", 1)
	options.Unique, options.Events = true, events
	runLive(t, options, 1, nil, func(l *live) {
		l.send(0, "key,seq\n=k,1\n=k,4\n")
		events.expect(0, "event,reason,file,line,key,position,count,text\n")
		events.expect(time.Second, "skip,timeout,,,'=k,2,2,\n")
		l.send(0, "=k,4\n=k,3\n")
		events.expect(0, "drop,duplicate,,4,'=k,4,1,\"'=k,4\"\nlate,late,,5,'=k,3,1,\"'=k,3\"\n")
		l.end("key,seq\n=k,1\n=k,4\n=k,3\n", ErrOutOfOrder)
	})
}

func TestAForgottenKeyThatGoesBackIsOutOfOrder(t *testing.T) {
	runLive(t, streaming.with("idle-timeout", time.Minute), 1, nil, func(l *live) {
		l.send(0, "key,seq\na,5\n")
		l.expect(time.Hour, "key,seq\na,5\n")
		l.send(0, "a,4\n")
		l.end("a,4\n", ErrOutOfOrder)
	})
}

func TestAReturnFromAnOutlierIsOutOfOrder(t *testing.T) {
	runLive(t, streaming, 1, nil, func(l *live) {
		l.send(0, "seq\n1\n2\n3\n900000\n")
		l.expect(time.Minute, "seq\n1\n2\n3\n900000\n")
		l.send(0, "4\n5\n6\n7\n")
		l.end("4\n5\n6\n7\n", ErrOutOfOrder)
		l.expectNotes(": 0 late", 1)
	})
}

func TestAPipeJoinsByPosition(t *testing.T) {
	runLive(t, streaming, 1, nil, func(l *live) {
		l.send(0, "seq\n8\n7\n")
		l.expect(0, "seq\n")
		l.expect(time.Second, "7\n8\n")
		l.send(0, "9\n11\n")
		l.expect(0, "9\n")
		l.send(0, "# of 11\n10\n")
		l.expect(0, "10\n11\n# of 11\n")
	})
}

func TestAStackTraceAfterAPause(t *testing.T) {
	options := inSeconds(2*time.Second).with("max-wait", "3s")
	options.DropsLate = true
	runLive(t, options, 1, nil, func(l *live) {
		l.send(0, "11 held\n")
		l.send(0, " one\n10 a\n")
		l.expect(3*time.Second, "10 a\n11 held\n one\n")
		l.send(0, " two\n")
		l.expect(0, " two\n")
		l.send(0, "5 dropped\n")
		l.send(0, " three\n")
		l.expect(time.Minute, "")
	})
}

func TestPipesWaitForTheSlowestUntilItIsIdle(t *testing.T) {
	options := inSeconds(0).with("max-wait", "0").with("idle-timeout", time.Minute)
	runLive(t, options, 2, nil, func(l *live) {
		l.send(0, "1 a\n3 a\n5 a\n")
		l.expect(time.Second, "")
		l.send(1, "2 b\n4 b\n")
		l.expect(0, "1 a\n2 b\n3 a\n4 b\n")
		l.expect(time.Minute, "5 a\n")
	})
}

func TestASilentPipeHoldsAnotherNoLongerThanMaxWait(t *testing.T) {
	runLive(t, streaming.with("capacity", 4), 2, nil, func(l *live) {
		l.send(0, "2 a\n1 a\n3 a\n")
		l.expect(time.Second, "1 a\n2 a\n")
		l.expect(time.Second, "3 a\n")
	})
}

func TestAFileWaitsForAPipeAndNotForAClock(t *testing.T) {
	runLive(t, inSeconds(0), 1, files("2 file\n4 file\n"), func(l *live) {
		l.expect(time.Hour, "")
		l.send(0, "1 pipe\n3 pipe\n")
		l.expect(time.Hour, "1 pipe\n2 file\n3 pipe\n")
		_ = l.pipes[0].Close() // it never fails
		l.expect(0, "4 file\n")
	})
}

func TestASlowReaderMakesNoLineLate(t *testing.T) {
	runLive(t, inSeconds(2*time.Second).with("max-wait", "3s"), 1, nil, func(l *live) {
		l.stall = time.Hour
		l.send(0, "10 a\n13 c\n")
		l.send(0, "12 b\n")
		l.expect(2*time.Hour, "10 a\n12 b\n13 c\n")
	})
}

func TestAnInterruptWritesWhatIsHeld(t *testing.T) {
	runLive(t, streaming, 2, nil, func(l *live) {
		l.send(0, "2 b\n1 a\n3 half a li")
		l.interrupt()
		l.expect(0, "1 a\n2 b\n")
		if err := <-l.result; !errors.Is(err, ErrInterrupted) {
			l.t.Errorf("got %v", err)
		}
	})
}

func TestAGreetingThatStartsWithANumberSettlesNoLayout(t *testing.T) {
	const a, b = "2025-03-31 10:00:01 a\n", "2025-03-31 10:00:02 b\n"
	for _, greeting := range []string{"3 workers started\n", "hello\n3 workers started\n2 queues\nready\n"} {
		for pipes := 1; pipes <= 2; pipes++ {
			runLive(t, streaming.with("lateness", time.Minute), pipes, nil, func(l *live) {
				for line := range strings.Lines(greeting) {
					l.send(0, line)
					l.expect(time.Minute, "")
				}
				l.send(0, b+a+b)
				l.expect(time.Minute, greeting+a+b+b)
				l.end("", nil)
			})
		}
	}
}

func TestBareNumbersSettleTheLayout(t *testing.T) {
	for _, text := range []string{"1 a\n2 b\n3 c\n", "1700\n", "1743429909 a\n", `{"ts": 1}` + "\n", "ts,x\n1,a b\n"} {
		runLive(t, streaming, 1, nil, func(l *live) {
			l.send(0, text)
			l.expect(time.Second, text)
		})
	}
}

func TestMostLinesHavingNoTimeIsToldWhileThePipeIsOpen(t *testing.T) {
	runLive(t, streaming, 1, nil, func(l *live) {
		l.send(0, "1 a\n2 b\n3 c\n")
		l.send(0, strings.Repeat("no time\n", 10))
		l.expectNotes("most lines have no time", 0)
		l.send(0, strings.Repeat("no time\n", 30))
		l.expectNotes("most lines have no time", 1)
	})
}

func TestAnInterruptWritesWhatWaitsForASilentPipeToShowItsZone(t *testing.T) {
	const a, b = "2025-03-31 10:00:01 a\n", "2025-03-31 10:00:02 b\n"
	runLive(t, streaming, 2, nil, func(l *live) {
		l.send(0, b+a)
		l.interrupt()
		l.expect(0, a+b)
	})
}
