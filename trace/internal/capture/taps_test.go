package capture

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/gopacket/gopacket/layers"
)

// inBursts gives each second packet to the second interface, and writes those of each interface 25 at a time.
func inBursts(packets []wirePacket) []wirePacket {
	packets = changed(packets, func(p *wirePacket) { p.device = int(p.sequence % 2) })
	slices.SortStableFunc(packets, func(a, b wirePacket) int {
		return cmp.Or(cmp.Compare(a.sequence/50, b.sequence/50), cmp.Compare(a.device, b.device))
	})
	return packets
}

func TestInterfacesAreMergedByTime(t *testing.T) {
	sent := plain(300)
	file := pcapngOf(t, inBursts(sent))
	expect(t, "bursts", file, 1, 1, sent)
	if got, err := read(file, true); err != nil || got.packets[1].Sequence != 2 {
		t.Errorf("in the order of the file: %v", err)
	}

	sent[150].at += 24 * time.Hour
	expect(t, "an outlier", pcapngOf(t, inBursts(sent)), 1, 1, sent)

	sent = plain(300)
	for i := range 150 {
		sent[i].at += 2 * time.Second
	}
	expect(t, "a clock that was set back", pcapngOf(t, inBursts(sent)), 1, 1, sent)
}

// cooked puts the older header of Linux's "any" before a packet, and cooked2 the newer.
func cooked(direction layers.LinuxSLLPacketType, ip []byte) []byte {
	return append([]byte{0, byte(direction), 0, 1, 0, 6, 2, 0, 0, 0, 0, 1, 0, 0, 8, 0}, ip...)
}

func cooked2(device byte, direction layers.LinuxSLL2PacketType, ip []byte) []byte {
	return append([]byte{8, 0, 0, 0, 0, 0, 0, device, 0, 1, byte(direction), 6, 2, 0, 0, 0, 0, 1, 0, 0}, ip...)
}

func TestAPacketThatIsSeenTwiceCountsOnce(t *testing.T) {
	const in, out = 0, 4
	sent := plain(100)
	withDuplicates := byTime(sent, sent[10:11], changed(sent[50:53], func(p *wirePacket) { p.at += 5 * time.Millisecond }))
	for name, c := range map[string]struct {
		link   layers.LinkType
		frames func(p wirePacket) [][]byte
	}{
		"seen once": {layers.LinkTypeLinuxSLL, func(p wirePacket) [][]byte { return [][]byte{cooked(in, p.ip())} }},
		"a router":  {layers.LinkTypeLinuxSLL, func(p wirePacket) [][]byte { return [][]byte{cooked(in, p.ip()), cooked(out, p.ip())} }},
		"a bridge with no numbers of interfaces": {layers.LinkTypeLinuxSLL, func(p wirePacket) [][]byte {
			return [][]byte{cooked(in, p.ip()), cooked(in, p.ip()), cooked(out, p.ip())}
		}},
		"a bridge": {layers.LinkTypeLinuxSLL2, func(p wirePacket) [][]byte { return [][]byte{cooked2(2, in, p.ip()), cooked2(3, in, p.ip())} }},
		"NAT": {layers.LinkTypeLinuxSLL2, func(p wirePacket) [][]byte {
			return [][]byte{cooked2(2, in, p.ip()), cooked2(3, out, inUDP("198.51.100.1", p.to, 5004, p.rtp()))}
		}},
		"the end of a tunnel": {layers.LinkTypeRaw, func(p wirePacket) [][]byte {
			return [][]byte{tunnels["GTP-U"]("10.0.0.1", "10.0.0.2", p.ip()), p.ip()}
		}},
	} {
		expect(t, name, pcapOf(t, c.link, withDuplicates, c.frames), 1, 1, withDuplicates)
	}
	again := changed(withDuplicates, func(p *wirePacket) { p.device, p.at = 1, p.at+time.Millisecond })
	expect(t, "pcapng", pcapngOf(t, slices.Concat(withDuplicates, again[20:])), 1, 1, withDuplicates)
}

func TestEachPathOfAProtectedStreamCounts(t *testing.T) {
	first := changed(plain(100), func(p *wirePacket) { p.to = "239.1.1.1" })
	both := byTime(first, changed(first, func(p *wirePacket) { p.device, p.to = 1, "239.2.1.1" }))
	expect(t, "two groups", pcapngOf(t, both), 1, 1, both)
	both = byTime(first, changed(first, func(p *wirePacket) { p.device, p.from = 1, "192.0.2.2" }))
	expect(t, "two senders", pcapngOf(t, both), 1, 1, both)
}
