package capture

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/gopacket/gopacket/layers"
)

// sender sends a frame every 20 ms.
type sender struct {
	wirePacket
	perFrame int
	ticks    uint32 // of a frame
}

// eachSender gives audio and video senders that start anywhere, some just before their counters wrap.
func eachSender(test func(s sender, random *rand.Rand)) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		s := sender{wirePacket{to: "192.0.2.7", ssrc: random.Uint32() &^ 1, timestamp: random.Uint32(), sequence: uint16(random.Uint32())}, 1, 160}
		if seed%2 == 1 {
			s.perFrame, s.ticks = 5, 1800
		}
		if seed%3 == 0 {
			s.sequence, s.timestamp = 65500, 1<<32-2000
		}
		test(s, random)
	}
}

func (s *sender) send(count int) (packets []wirePacket) {
	for i := range count {
		packets = append(packets, s.wirePacket)
		s.sequence, s.at = s.sequence+1, s.at+20*time.Millisecond/time.Duration(s.perFrame)
		if (i+1)%s.perFrame == 0 {
			s.timestamp += s.ticks
		}
	}
	return packets
}

// checkCapture wants every packet to count.
func checkCapture(t *testing.T, what string, keys, epochs int, parts ...[]wirePacket) *Capture {
	t.Helper()
	packets := byTime(parts...)
	file := pcapOf(t, layers.LinkTypeRaw, packets, func(p wirePacket) [][]byte { return [][]byte{p.ip()} })
	return expect(t, what, file, keys, epochs, packets)
}

func TestFlowsOfOneSSRCArePathsOnlyIfTheyAgree(t *testing.T) {
	eachSender(func(s sender, random *rand.Rand) {
		s.to = "239.1.1.1"
		sent := s.send(600)
		second := changed(sent, func(p *wirePacket) { p.from, p.to = "192.0.2.2", "239.2.1.1" })
		lossy := func(packets []wirePacket) []wirePacket {
			return slices.DeleteFunc(slices.Clone(packets), func(wirePacket) bool { return random.IntN(5) == 0 })
		}
		withParity := func(packets []wirePacket, parity uint16) []wirePacket {
			return slices.DeleteFunc(slices.Clone(packets), func(p wirePacket) bool { return p.sequence%2 != parity })
		}
		checkCapture(t, "two lossy paths, one far behind", 1, 1, lossy(sent), changed(lossy(second), func(p *wirePacket) { p.at += 900 * time.Millisecond }))
		checkCapture(t, "a path with a long outage", 1, 1, sent[:50], sent[550:], second)
		checkCapture(t, "a change of path", 1, 1, sent[:300], second[303:])
		checkCapture(t, "paths that share the load", 1, 1, withParity(sent, 0), withParity(second, 1))
		checkCapture(t, "other numbers", 2, 1, sent, changed(second, func(p *wirePacket) { p.sequence += 9000 }))
		checkCapture(t, "other timestamps", 2, 1, sent, changed(second, func(p *wirePacket) { p.timestamp += 9000 }))
		checkCapture(t, "other content", 2, 1, sent, changed(second, func(p *wirePacket) { p.content++ }))

		restart := func(p *wirePacket) { p.from, p.sequence, p.timestamp = "192.0.2.2", p.sequence-9000, p.timestamp+1<<30 }
		checkCapture(t, "a restart at another address", 1, 2, sent[:300], changed(sent[300:], restart))
		got := checkCapture(t, "two senders to one group", 2, 1, sent, changed(sent, restart))
		if got.Keys[0] == got.Keys[1] {
			t.Errorf("both keys are %s", got.Keys[0])
		}
	})
}

func TestEachReceiverOfAnSSRCIsAKey(t *testing.T) {
	eachSender(func(s sender, _ *rand.Rand) {
		sent := s.send(100)
		to := func(address string) []wirePacket {
			return changed(sent, func(p *wirePacket) { p.to, p.at = address, p.at+3*time.Millisecond })
		}
		checkCapture(t, "a relay with two receivers", 3, 1, sent, to("198.51.100.1"), to("198.51.100.2"))
		checkCapture(t, "two multicast groups", 1, 1, to("239.1.1.1"), to("239.2.1.1"))
		checkCapture(t, "a mirror port that shows all twice", 1, 1, sent, to(s.to))
	})
}

func TestResentPacketsOfRISTJoinTheirStream(t *testing.T) {
	eachSender(func(s sender, random *rand.Rand) {
		other := s
		other.ssrc, other.timestamp = s.ssrc|1, s.timestamp+1<<30
		sent := s.send(300)
		for i := 10; i < len(sent); i += 1 + random.IntN(20) {
			sent[i].ssrc, sent[i].at = s.ssrc|1, sent[i].at+150*time.Millisecond
		}
		checkCapture(t, "resent packets", 1, 1, sent)
		checkCapture(t, "another stream with the next SSRC", 2, 1, s.send(300), changed(other.send(100), func(p *wirePacket) { p.at += 6 * time.Second }))
	})
}

func TestRestartsShowInTheTimestamps(t *testing.T) {
	eachSender(func(s sender, random *rand.Rand) {
		before := s.send(200)
		for what, step := range map[string]int{"a little back": -5, "back": -150, "far back": -20_000, "far ahead": 20_000} {
			again := s
			again.sequence, again.timestamp = s.sequence+uint16(step), s.timestamp+1<<28+random.Uint32N(1<<31)
			got := checkCapture(t, what, 1, 2, before, again.send(200))
			if got.labels[199].Epoch != 0 || got.labels[200].Epoch != 1 {
				t.Errorf("%s: the second epoch does not start at the restart", what)
			}
		}
	})
}

func TestWhatIsNoRestart(t *testing.T) {
	eachSender(func(s sender, random *rand.Rand) {
		sent := s.send(600)
		checkCapture(t, "jitter", 1, 1, changed(sent, func(p *wirePacket) { p.at += time.Duration(random.IntN(300)) * time.Millisecond }))
		checkCapture(t, "a repeated range", 1, 1, sent, changed(sent[100:200], func(p *wirePacket) { p.at += 3 * time.Second }))
		checkCapture(t, "a late range", 1, 1, sent[:100], sent[200:], changed(sent[100:200], func(p *wirePacket) { p.at += 3 * time.Second }))
		checkCapture(t, "an outage", 1, 1, sent[:50], sent[550:])
		checkCapture(t, "new timestamps alone", 1, 1, sent[:300], changed(sent[300:], func(p *wirePacket) { p.timestamp += 1 << 30 }))
	})
}
