//go:build unix

package sort

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/reseq/reseq/trace"
)

// logFile is a file that a program has open.
type logFile struct {
	t *testing.T
	*os.File
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func createLog(t *testing.T, path string, flags int) logFile {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|flags, 0o600)
	must(t, err)
	t.Cleanup(func() { must(t, file.Close()) })
	return logFile{t, file}
}

func newLog(t *testing.T, text string) logFile {
	log := createLog(t, filepath.Join(t.TempDir(), "app.log"), os.O_APPEND)
	log.write(text)
	return log
}

func (f logFile) write(text string) {
	_, err := f.WriteString(text)
	must(f.t, err)
}

func (f logFile) rename(suffix string) logFile {
	must(f.t, os.Rename(f.Name(), f.Name()+suffix))
	return createLog(f.t, f.Name(), os.O_APPEND)
}

func (f logFile) copyTruncate() {
	content, err := os.ReadFile(f.Name())
	must(f.t, err)
	must(f.t, os.WriteFile(f.Name()+".1", content, 0o600))
	must(f.t, f.Truncate(0))
}

func runFollow(t *testing.T, logs []logFile, script func(l *live)) {
	var inputs []Input
	for _, log := range logs {
		open := func() (io.ReadCloser, error) { return os.Open(log.Name()) }
		inputs = append(inputs, Input{Name: "app.log", Open: open, IsLive: true, Followed: log.Name()})
	}
	runLive(t, Options{Follow: true, Reading: trace.Options{TimeUnit: "s"}}, 0, inputs, script)
}

// aWhile is enough for a poll and the default wait.
const aWhile = defaultWait + 2*pollEvery

func TestFollowAcrossARename(t *testing.T) {
	old := newLog(t, "1 a\n")
	runFollow(t, []logFile{old}, func(l *live) {
		l.expect(aWhile, "1 a\n")
		old.write("2 just before\n3 half")
		fresh := old.rename(".1")
		fresh.write("4 new\n6 also half")
		l.expect(aWhile, "2 just before\n")
		old.write(" a line\n")
		l.expect(aWhile, "3 half a line\n4 new\n")
		l.expect(time.Minute, "")
		old.write("5 long after, with no ending")
		l.expect(lineWait+aWhile, "5 long after, with no ending\n")
		fresh.write(" a line\n")
		l.expect(lingering+aWhile, "6 also half a line\n")
		fresh.rename(".2").write("7 third\n8 last")
		l.expect(aWhile, "7 third\n")
		l.interrupt()
		l.end("8 last\n", ErrInterrupted)
	})
}

func TestFollowWhileTheNameIsMissing(t *testing.T) {
	old := newLog(t, "seq\n1\n")
	runFollow(t, []logFile{old}, func(l *live) {
		l.expect(aWhile, "seq\n1\n")
		must(t, os.Remove(old.Name()))
		old.write("2\n")
		l.expect(aWhile, "2\n")
		createLog(t, old.Name(), 0).write("seq\n3\n")
		l.expect(aWhile, "3\n")
	})
}

func TestFollowAcrossCopyTruncate(t *testing.T) {
	for _, flags := range []int{os.O_APPEND, 0} {
		log := createLog(t, filepath.Join(t.TempDir(), "app.log"), flags)
		log.write("1 a\n")
		runFollow(t, []logFile{log}, func(l *live) {
			l.expect(aWhile, "1 a\n")
			log.write("2 only in the copy\n3 half")
			log.copyTruncate()
			log.write(" a line\n4 the file is longer than it was\n")
			l.expect(aWhile, "2 only in the copy\n3 half a line\n4 the file is longer than it was\n")
			l.expectNotes("truncated", 0)

			must(t, os.Remove(log.Name()+".1"))
			must(t, log.Truncate(0))
			l.expect(aWhile, "")
			l.expectNotes("truncated", 1)
			log.write("5 e\n")
			l.expect(aWhile, "5 e\n")
		})
	}
}

func TestFollowAcrossCopyTruncateOfAFileThatWasEmpty(t *testing.T) {
	for _, flags := range []int{os.O_APPEND, 0} {
		folder := t.TempDir()
		log := createLog(t, filepath.Join(folder, "app.log"), flags)
		beside := func(name, text string) { createLog(t, filepath.Join(folder, name), os.O_APPEND).write(text) }
		beside("app.log.1", "0 old\n")
		runFollow(t, []logFile{log}, func(l *live) {
			l.expect(aWhile, "")
			must(t, os.Rename(log.Name()+".1", log.Name()+".2"))
			beside("app-error.log", "0 of another log\n")
			beside("app.log.3.gz", zipped("0 older\n"))
			l.expect(aWhile, "")

			log.write("1 only in the copy\n")
			log.copyTruncate()
			l.expect(aWhile, "1 only in the copy\n")
			log.write("2 in a copy that overwrites the first\n")
			log.copyTruncate()
			log.write("3 c\n")
			l.expect(aWhile, "2 in a copy that overwrites the first\n3 c\n")
			log.copyTruncate()
			l.expect(aWhile, "")

			l.expectNotes("missing", 0)
			beside("app-1.log", "0 of another worker, or a copy\n")
			l.expect(aWhile, "")
			l.expectNotes(`"app-1.log" is new`, 1)

			log.write("4 copied, and not yet truncated\n")
			content, err := os.ReadFile(log.Name())
			must(t, err)
			beside("app.log.4", string(content))
			l.expect(aWhile, "4 copied, and not yet truncated\n")
			must(t, log.Truncate(0))
			l.expect(aWhile, "")
		})
	}
}

func TestFollowMergesWhatIsThereAndDoesNotWaitForSilentFiles(t *testing.T) {
	var early, late strings.Builder
	for i := range 2 * defaultCapacity {
		fmt.Fprintln(&early, 100_000+i)
		fmt.Fprintln(&late, 500_000+i)
	}
	silent := newLog(t, "")
	runFollow(t, []logFile{newLog(t, late.String()), silent, newLog(t, early.String())}, func(l *live) {
		time.Sleep(4 * aWhile)
		l.mutex.Lock()
		if l.output.String() != early.String()+late.String() {
			t.Errorf("the %d bytes differ", l.output.Len())
		}
		l.output.Reset()
		l.mutex.Unlock()
		silent.write("900000\n")
		l.expect(aWhile, "900000\n")
	})
}
