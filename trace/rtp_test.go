package trace

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"
)

type wirePacket struct {
	at              time.Duration
	to              string
	ssrc, timestamp uint32
	sequence        uint16
}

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

func changed(packets []wirePacket, change func(p *wirePacket)) []wirePacket {
	packets = slices.Clone(packets)
	for i := range packets {
		change(&packets[i])
	}
	return packets
}

// checkCapture wants every packet to be a row.
func checkCapture(t *testing.T, what string, keys, epochs int, parts ...[]wirePacket) *Trace {
	t.Helper()
	packets := slices.Concat(parts...)
	slices.SortStableFunc(packets, func(a, b wirePacket) int { return cmp.Compare(a.at, b.at) })
	var file bytes.Buffer
	w, buffer := pcapgo.NewWriter(&file), gopacket.NewSerializeBuffer()
	err := w.WriteFileHeader(1500, layers.LinkTypeRaw)
	for _, p := range packets {
		rtp := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint16([]byte{0x80, 96}, p.sequence), p.timestamp), p.ssrc)
		err = errors.Join(err, gopacket.SerializeLayers(buffer, gopacket.SerializeOptions{FixLengths: true},
			&layers.IPv4{Version: 4, Protocol: layers.IPProtocolUDP, SrcIP: net.IP{192, 0, 2, 1}, DstIP: net.ParseIP(p.to)},
			&layers.UDP{SrcPort: 5004, DstPort: 5004}, gopacket.Payload(rtp)))
		size := len(buffer.Bytes())
		err = errors.Join(err, w.WritePacket(gopacket.CaptureInfo{Timestamp: time.Unix(1e9, 0).Add(p.at), CaptureLength: size, Length: size}, buffer.Bytes()))
	}
	got, readErr := Read(&file, Options{})
	if err := errors.Join(err, readErr); err != nil {
		t.Fatalf("%s: %v", what, err)
	}
	if len(got.Keys) != keys || got.Epochs != epochs || got.len != len(packets) {
		t.Errorf("%s, from %+v: got keys %q, %d epochs, and %d of %d packets", what, packets[0], got.Keys, got.Epochs, got.len, len(packets))
	}
	return got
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
			if got.epoch.at(199) != 0 || got.epoch.at(200) != 1 {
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
