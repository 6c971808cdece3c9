package trace

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
)

// streamID is an SSRC as one receiver gets it, so each leg of a relay has its own.
type streamID struct {
	ssrc uint32
	to   netip.AddrPort // zero for all multicast groups, as one receiver joins both of SMPTE ST 2022-7
}

type rtpStream struct {
	streamID
	packets     []uint32 // indexes of datagrams.packets, rising
	paths       int
	resent      int  // packets with the SSRC's low bit set
	hasSiblings bool // other receivers get the SSRC too
}

// findStreams returns the streams in the order of their first packets.
func findStreams(d datagrams) []*rtpStream {
	var streams []*rtpStream
	byID, ofFlow := map[streamID]*rtpStream{}, make([]*rtpStream, len(d.flows))
	for i, f := range d.flows {
		id := streamID{f.ssrc, f.to}
		if f.to.Addr().IsMulticast() {
			id.to = netip.AddrPort{}
		}
		if byID[id] == nil {
			byID[id] = &rtpStream{streamID: id}
			streams = append(streams, byID[id])
		}
		ofFlow[i] = byID[id]
		ofFlow[i].paths++
	}
	for i, p := range d.packets {
		ofFlow[p.flow].packets = append(ofFlow[p.flow].packets, uint32(i))
	}
	for _, s := range streams {
		if original := byID[streamID{s.ssrc &^ 1, s.to}]; original != nil && original != s && isResent(d.packets, s.packets, original.packets) {
			original.packets, original.resent, s.packets = append(original.packets, s.packets...), len(s.packets), nil
			slices.Sort(original.packets)
		}
	}
	isRTP, receivers := map[uint32]bool{}, map[uint32]int{}
	for _, s := range streams {
		if s.packets != nil {
			isRTP[s.ssrc] = isRTP[s.ssrc] || hasCloseNumbers(d.packets, s.packets)
			receivers[s.ssrc]++
		}
	}
	streams = slices.DeleteFunc(streams, func(s *rtpStream) bool { return s.packets == nil || !isRTP[s.ssrc] })
	for _, s := range streams {
		s.hasSiblings = receivers[s.ssrc] > 1
	}
	slices.SortFunc(streams, func(a, b *rtpStream) int { return cmp.Compare(a.packets[0], b.packets[0]) })
	return streams
}

// hasCloseNumbers looks at packets in a row. A quarter of random datagrams pass the header checks, but not this.
func hasCloseNumbers(all []rtpPacket, stream []uint32) bool {
	for i := 1; i < len(stream); i++ {
		if step := all[stream[i]].stepFrom(all[stream[i-1]]); step != 0 && abs(step) <= closeBy {
			return true
		}
	}
	return false
}

// isResent tells what RIST (VSF TR-06-1) sends again, with only the SSRC's low bit changed, from a stream that
// happens to have the next SSRC. Most such packets are behind the original, and fill its gaps or equal its packets.
func isResent(all []rtpPacket, odd, original []uint32) bool {
	const oldestTicks = 30 * videoClockRate
	if 4*len(odd) > 3*len(original) {
		return false
	}
	fitting, latest, sent := 0, all[original[0]], map[uint16]rtpPacket{}
	for _, i := range odd {
		for ; len(original) > 0 && original[0] < i; original = original[1:] {
			latest = all[original[0]]
			sent[latest.sequence] = latest
		}
		p := all[i]
		if twin, wasSent := sent[p.sequence]; wasSent && abs(p.ticksFrom(twin)) < videoClockRate/10 {
			if twin.timestamp == p.timestamp && twin.digest == p.digest {
				fitting++
			}
		} else if ticks := p.ticksFrom(latest); p.stepFrom(latest) < closeBy && ticks > -oldestTicks && ticks < videoClockRate && hasNeighbour(sent, p) {
			fitting++
		}
	}
	return 2*fitting > len(odd)
}

// hasNeighbour reports whether a packet of about that number was sent at about that time.
func hasNeighbour(sent map[uint16]rtpPacket, p rtpPacket) bool {
	for distance := uint16(1); distance <= 1<<12; distance *= 2 {
		for _, sequence := range [...]uint16{p.sequence - distance, p.sequence + distance} {
			if other, wasSent := sent[sequence]; wasSent && abs(p.ticksFrom(other)) < videoClockRate {
				return true
			}
		}
	}
	return false
}

func (s *rtpStream) name() string {
	switch {
	case !s.hasSiblings:
		return fmt.Sprintf("0x%08X", s.ssrc)
	case s.to.IsValid():
		return fmt.Sprintf("0x%08X to %s", s.ssrc, s.to)
	}
	return fmt.Sprintf("0x%08X to multicast", s.ssrc)
}

// noteStreams names the first stream of each kind that is not simply an SSRC.
func noteStreams(streams []*rtpStream, t *Trace) {
	if i := slices.IndexFunc(streams, func(s *rtpStream) bool { return s.hasSiblings }); i >= 0 {
		t.notef("SSRC 0x%08X goes to several addresses, as on the legs of a relay; each is a key of its own", streams[i].ssrc)
	}
	if i := slices.IndexFunc(streams, func(s *rtpStream) bool { return s.paths > 1 }); i >= 0 {
		t.notef("%s comes by %d paths, which are taken as one stream; a packet that comes by two counts as a duplicate", streams[i].name(), streams[i].paths)
	}
	if i := slices.IndexFunc(streams, func(s *rtpStream) bool { return s.resent > 0 }); i >= 0 {
		t.notef("%d packets of SSRC 0x%08X are taken as those of %s that RIST sent again", streams[i].resent, streams[i].ssrc|1, streams[i].name())
	}
}
