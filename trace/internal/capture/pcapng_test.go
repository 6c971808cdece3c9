package capture

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gopacket/gopacket/layers"
)

// section builds what the writer of gopacket cannot: it has one byte order, and always counts nanoseconds.
type section struct {
	order binary.ByteOrder
	file  []byte
}

func (s *section) add(kind uint32, fields ...any) {
	var body []byte
	for _, field := range fields {
		body, _ = binary.Append(body, s.order, field)
	}
	length := uint32(12 + len(body))
	s.file, _ = binary.Append(s.file, s.order, []uint32{kind, length})
	s.file, _ = binary.Append(append(s.file, body...), s.order, length)
}

// newSection has one interface, whose times count from captureStart.
func newSection(order binary.ByteOrder, resolution byte) *section {
	s := &section{order: order}
	s.add(0x0a0d0d0a, uint32(0x1a2b3c4d), []uint16{1, 0}, int64(-1))
	s.add(1, []uint16{uint16(layers.LinkTypeRaw), 0}, uint32(0), []uint16{9, 1}, []byte{resolution, 0, 0, 0}, []uint16{14, 8}, captureStart.Unix(), uint32(0))
	return s
}

func (s *section) addPacket(ticks uint64, p wirePacket, options ...any) {
	size := uint32(len(p.ip()))
	s.add(6, append([]any{[]uint32{0, uint32(ticks >> 32), uint32(ticks), size, size}, p.ip()}, options...)...)
}

func TestAnyResolutionGivesTheRightTimes(t *testing.T) {
	for resolution, perSecond := range map[byte]uint64{0: 1, 3: 1e3, 9: 1e9, 12: 1e12, 0x80: 1, 0x8a: 1 << 10, 0x9e: 1 << 30, 0xa0: 1 << 32, 0xbc: 1 << 60} {
		parts := min(perSecond, 8) // of a second
		packets := changed(plain(12), func(p *wirePacket) { p.at = time.Duration(p.sequence) * time.Second / time.Duration(parts) })
		var file []byte
		for i, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
			s := newSection(order, resolution)
			for _, p := range packets[6*i : 6*i+6] {
				s.addPacket(perSecond/parts*uint64(p.sequence), p)
			}
			file = append(file, s.file...)
		}
		expect(t, "two sections", file, 1, 1, packets)
	}
	if _, err := read(newSection(binary.BigEndian, 20).file, false); err == nil || !strings.Contains(err.Error(), "if_tsresol") {
		t.Errorf("10^-20: got %v", err)
	}
}

func TestAPacketThatGoesOutAgainCountsOnce(t *testing.T) {
	s := newSection(binary.LittleEndian, 9)
	for _, p := range plain(5) {
		s.addPacket(uint64(p.at), p, []uint16{2, 4}, uint32(1))
		s.addPacket(uint64(p.at), p, []uint16{2, 4}, uint32(2))
	}
	expect(t, "in and out", s.file, 1, 1, plain(5))
}

func TestSimplePacketsLackTimes(t *testing.T) {
	s := newSection(binary.LittleEndian, 9)
	for _, p := range plain(5) {
		s.add(3, uint32(len(p.ip())), p.ip())
	}
	if got, err := read(s.file, false); err != nil || !got.LacksTimes {
		t.Errorf("got %+v, %v", got, err)
	}
}

func FuzzCapture(f *testing.F) {
	f.Add(pcapngOf(f, inBursts(plain(4))))
	for _, wrap := range tunnels {
		f.Add(pcapOf(f, layers.LinkTypeLinuxSLL, plain(2), func(p wirePacket) [][]byte {
			return [][]byte{cooked(0, wrap("10.0.0.1", "10.0.0.2", p.carrying(indication(0x16, "203.0.113.1", p))))}
		}))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		if c, err := read(file, false); err == nil && len(slices.Compact(slices.Sorted(slices.Values(c.Keys)))) != len(c.Keys) {
			t.Errorf("two keys have one name: %q", c.Keys)
		}
	})
}
