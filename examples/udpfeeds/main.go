// Command udpfeeds merges redundant UDP feeds of one stream, and prints each
// message once, in order. Stop it with Ctrl-C.
//
//	go run ./examples/udpfeeds 127.0.0.1:7001 127.0.0.1:7002
//
// A packet is the position of its first message, and then a word for each
// message. Positions start at 0. To try it, in bash:
//
//	echo 2 c d > /dev/udp/127.0.0.1/7001
//	echo 0 a b c > /dev/udp/127.0.0.1/7002
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/reseq/reseq/engine"
)

func main() {
	if len(os.Args) < 2 {
		log.Fatal("usage: udpfeeds ADDRESS...")
	}
	var feeds []net.PacketConn
	for _, address := range os.Args[1:] {
		feed, err := net.ListenPacket("udp", address)
		if err != nil {
			log.Fatal(err)
		}
		feeds = append(feeds, feed)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := merge(ctx, feeds, engine.Config{MaxWait: 2 * time.Second}, engine.Handler[string]{
		Send: func(s engine.Sent[string]) { fmt.Printf("%d %q\n", s.Pos, s.Value) },
		Skip: func(s engine.Skipped) { log.Printf("lost on every feed: %d from position %d", s.Count, s.First) },
	})
	if stop(); err != nil {
		log.Fatal(err)
	}
}

// merge reads until ctx ends, and then delivers what it holds.
func merge(ctx context.Context, feeds []net.PacketConn, config engine.Config, handler engine.Handler[string]) error {
	stream, err := engine.NewConcurrent(config, handler)
	if err != nil {
		return err
	}
	var readers sync.WaitGroup
	for _, feed := range feeds {
		context.AfterFunc(ctx, func() { _ = feed.Close() })
		readers.Go(func() {
			if err := read(feed, stream); !errors.Is(err, net.ErrClosed) {
				log.Printf("feed %s ended: %v", feed.LocalAddr(), err)
			}
		})
	}
	go func() {
		readers.Wait()
		stream.Close()
	}()
	return stream.Run(context.WithoutCancel(ctx))
}

func read(feed net.PacketConn, stream *engine.Concurrent[string]) error {
	packet := make([]byte, 1<<16)
	var batch []engine.Message[string]
	for {
		n, _, err := feed.ReadFrom(packet)
		if err != nil {
			return err
		}
		if batch, err = parse(string(packet[:n]), batch[:0]); err != nil {
			log.Printf("feed %s: ignoring a packet: %v", feed.LocalAddr(), err)
		} else if err := stream.PushBatch(context.Background(), batch); err != nil {
			return err
		}
	}
}

func parse(packet string, batch []engine.Message[string]) ([]engine.Message[string], error) {
	first, words, _ := strings.Cut(packet, " ")
	pos, err := strconv.ParseUint(first, 10, 63)
	for word := range strings.FieldsSeq(words) {
		batch = append(batch, engine.Message[string]{Pos: pos, Value: word})
		pos++
	}
	return batch, err
}
