// Command workerpool hashes the lines of standard input on all cores, and
// prints the hashes in the order of the lines.
package main

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"runtime"
	"sync"

	"github.com/reseq/reseq/engine"
)

func main() {
	if err := hashLines(context.Background(), os.Stdin, os.Stdout, runtime.GOMAXPROCS(0)); err != nil {
		log.Fatal(err)
	}
}

type hash = [sha256.Size]byte

func hashLines(ctx context.Context, in io.Reader, out io.Writer, workers int) error {
	buffered := bufio.NewWriter(out)
	// Strict loses nothing: a worker that gets too far ahead waits in Push.
	results, err := engine.NewConcurrent(engine.Config{Capacity: 256, Strict: true},
		engine.Handler[hash]{Send: func(s engine.Sent[hash]) { fmt.Fprintf(buffered, "%x\n", s.Value) }})
	if err != nil {
		return err
	}

	jobs := make(chan engine.Message[string])
	var pool sync.WaitGroup
	for range workers {
		pool.Go(func() {
			for job := range jobs {
				// This fails only once ctx has ended, which Run reports.
				_ = results.Push(ctx, job.Pos, sha256.Sum256([]byte(job.Value)))
			}
		})
	}

	readError := make(chan error, 1)
	go func() {
		lines := bufio.NewScanner(in)
		lines.Buffer(nil, math.MaxInt) // a line may be as long as memory allows
		for pos := uint64(0); ctx.Err() == nil && lines.Scan(); pos++ {
			jobs <- engine.Message[string]{Pos: pos, Value: lines.Text()}
		}
		close(jobs)
		pool.Wait()
		results.Close()
		readError <- lines.Err()
	}()
	return errors.Join(results.Run(ctx), buffered.Flush(), <-readError)
}
