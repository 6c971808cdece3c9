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
	"sync"
	"sync/atomic"

	"github.com/reseq/reseq/engine"
)

// window bounds the workers and the memory: at most so many lines are started and not yet printed.
const window = 256

type result = engine.Message[[sha256.Size]byte]

func main() {
	if err := hashLines(os.Stdin, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func hashLines(in io.Reader, out io.Writer) error {
	lines, buffered := bufio.NewScanner(in), bufio.NewWriter(out)
	lines.Buffer(nil, math.MaxInt) // a line may be as long as memory allows
	underWay, results := make(chan struct{}, window), make(chan result, window)

	var failed atomic.Bool
	go func() {
		var workers sync.WaitGroup
		for pos := uint64(0); !failed.Load() && lines.Scan(); pos++ {
			underWay <- struct{}{}
			line := lines.Text()
			workers.Go(func() { results <- result{Pos: pos, Value: sha256.Sum256([]byte(line))} })
		}
		workers.Wait()
		close(results)
	}()

	hashes, wait := engine.InOrderChan(context.Background(), results)
	for hash := range hashes {
		<-underWay
		if _, err := fmt.Fprintf(buffered, "%x\n", hash); err != nil {
			failed.Store(true) // the loop goes on until the workers have ended, and Flush reports the error
		}
	}
	return errors.Join(wait(), lines.Err(), buffered.Flush())
}
