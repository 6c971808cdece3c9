package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/reseq/reseq/engine"
)

const (
	packets, perPacket = 400, 3
	endOfFeed          = "end"
)

func listen(t *testing.T) net.PacketConn {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// relay loses, repeats and delays packets. A delay lasts for some later
// packets, not for a time, so that a seed decides all that it does.
type relay struct {
	conn      net.PacketConn
	to        net.Addr
	random    *rand.Rand
	delayed   []string
	lost      map[string]bool
	forwarded func() // waits until a packet has been taken
}

// step handles one packet.
func (r *relay) step() error {
	buffer := make([]byte, 1500)
	n, _, err := r.conn.ReadFrom(buffer)
	if err != nil {
		return err
	}
	keep := 6
	switch packet, roll := string(buffer[:n]), r.random.IntN(10); {
	case packet == endOfFeed:
		keep = 0
	case roll < 2:
		r.lost[packet] = true
	case roll < 4:
		r.delayed = append(r.delayed, packet, packet)
	default:
		r.delayed = append(r.delayed, packet)
	}
	for err == nil && len(r.delayed) > keep {
		i := r.random.IntN(len(r.delayed))
		_, err = r.conn.WriteTo([]byte(r.delayed[i]), r.to)
		r.forwarded()
		r.delayed = slices.Delete(r.delayed, i, i+1)
	}
	return err
}

// counted tells when its reader is back for more, having pushed the last packet.
// Waiting for that keeps the socket's own buffer from losing any.
type counted struct {
	net.PacketConn
	reading chan struct{}
}

func (c counted) ReadFrom(p []byte) (int, net.Addr, error) {
	c.reading <- struct{}{}
	return c.PacketConn.ReadFrom(p)
}

func TestTwoFeedsThroughLossyRelays(t *testing.T) {
	var feeds []net.PacketConn
	var relays []*relay
	for seed := range uint64(2) {
		feed := counted{listen(t), make(chan struct{}, 1)}
		feeds = append(feeds, feed)
		relays = append(relays, &relay{conn: listen(t), to: feed.LocalAddr(), random: rand.New(rand.NewPCG(seed, 7)), lost: map[string]bool{},
			forwarded: func() { <-feed.reading }})
	}

	var got, want []string
	var duplicates int
	ctx, stop := context.WithCancel(t.Context())
	merged := make(chan error)
	go func() {
		merged <- merge(ctx, feeds, engine.Config{MaxWait: time.Hour}, engine.Handler[string]{
			Send: func(s engine.Sent[string]) { got = append(got, fmt.Sprint(s.Pos, " ", s.Value)) },
			Drop: func(engine.Dropped[string]) { duplicates++ },
		})
	}()
	for _, r := range relays {
		r.forwarded() // the reader has started
	}

	sender := listen(t)
	send := func(packet string) {
		for _, r := range relays {
			if _, err := sender.WriteTo([]byte(packet), r.conn.LocalAddr()); err != nil {
				t.Fatal(err)
			}
			if err := r.step(); err != nil {
				t.Fatal(err)
			}
		}
	}
	send("not a packet")
	for first := 0; first < packets*perPacket; first += perPacket {
		packet := fmt.Sprintf("%d m%d m%d m%d", first, first, first+1, first+2)
		if send(packet); !relays[0].lost[packet] || !relays[1].lost[packet] {
			for pos := first; pos < first+perPacket; pos++ {
				want = append(want, fmt.Sprint(pos, " m", pos))
			}
		}
	}
	send(endOfFeed)
	stop()

	if err := <-merged; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %d messages, want %d: %v", len(got), len(want), err)
	}
	if duplicates == 0 || len(want) == packets*perPacket {
		t.Error("the relays repeated nothing, or no packet was lost on both")
	}
}
