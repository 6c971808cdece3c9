package trace

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"

	"github.com/reseq/reseq/engine"
)

const pcapngMagic, captureMagicBytes = "\n\r\r\n", 12

func isCapture(start []byte) bool {
	// The block type of pcapng could be empty lines, so its byte-order magic must follow.
	isPcapng := len(start) >= captureMagicBytes && string(start[:4]) == pcapngMagic && slices.Contains([]string{"\x1a\x2b\x3c\x4d", "\x4d\x3c\x2b\x1a"}, string(start[8:12]))
	return isPcapng || len(start) >= 4 && slices.Contains([]string{"\xa1\xb2\xc3\xd4", "\xd4\xc3\xb2\xa1", "\xa1\xb2\x3c\x4d", "\x4d\x3c\xb2\xa1"}, string(start[:4]))
}

// rtpPacket is a datagram that may be RTP.
type rtpPacket struct {
	at             engine.Time
	ssrc           uint32
	sequence, size uint16
}

func readCapture(r io.Reader, start []byte, options Options, into *Trace) error {
	if options.namesColumns() {
		return errors.New("a capture has no columns to name: its positions are RTP sequence numbers, and its keys SSRCs")
	}
	candidates, total, err := readPackets(r, bytes.HasPrefix(start, []byte(pcapngMagic)))
	wasCut := errors.Is(err, io.ErrUnexpectedEOF) && total > 0
	if err != nil && !wasCut {
		return fmt.Errorf("packet %d: %w", total+1, err)
	}
	var keys labels
	names := confirmedStreams(candidates)
	for _, p := range candidates {
		if name, isRTP := names[p.ssrc]; isRTP {
			key, err := keys.number(name)
			if err != nil {
				return fmt.Errorf("SSRC %s %w", name, err)
			}
			into.add(Row{Pos: uint64(p.sequence), Origin: p.at, Arrival: p.at, Key: key, Size: uint32(p.size)})
		}
	}
	if into.len == 0 {
		return fmt.Errorf("none of the %d packets belongs to an RTP stream over UDP", total)
	}
	into.Keys, into.HasSizes, into.HasArrivals, into.Wrap = keys.names, true, true, 16
	into.Columns = "position from the 16-bit sequence number, arrival from the capture time, key from the SSRC"
	into.notef("%d of %d packets are RTP; %s", into.len, total, into.Columns)
	if wasCut {
		into.notef("the capture ends in the middle of packet %d", total+1)
	}
	into.noteBackwardSteps()
	return nil
}

func readPackets(r io.Reader, isPcapng bool) (candidates []rtpPacket, total int, err error) {
	var source gopacket.ZeroCopyPacketDataSource
	var link layers.LinkType
	if isPcapng {
		source, err = pcapgo.NewNgReader(r, pcapgo.NgReaderOptions{WantMixedLinkType: true})
	} else if classic, openErr := pcapgo.NewReader(r); openErr == nil {
		source, link = classic, classic.LinkType()
	} else {
		err = openErr
	}
	for ; err == nil; total++ {
		var data []byte
		var info gopacket.CaptureInfo
		if data, info, err = source.ZeroCopyReadPacketData(); err != nil {
			break
		}
		if isPcapng {
			link = info.AncillaryData[0].(layers.LinkType)
		}
		if link == layers.LinkTypeIPv4 || link == layers.LinkTypeIPv6 { // gopacket names these, but has no decoder for them
			link = layers.LinkTypeRaw
		}
		if p, ok := asRTP(gopacket.NewPacket(data, link, gopacket.DecodeOptions{Lazy: true, NoCopy: true})); ok {
			p.at = engine.Time(info.Timestamp.UnixNano())
			candidates = append(candidates, p)
		}
		if len(candidates) > maxRows {
			err = errTooManyRows
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return candidates, total, err
}

// asRTP applies the header checks of RFC 3550, and tells RTCP apart as RFC 5761 does.
func asRTP(packet gopacket.Packet) (rtpPacket, bool) {
	udp, ok := packet.TransportLayer().(*layers.UDP)
	if !ok || len(udp.Payload) < 12 || udp.NextLayerType() == layers.LayerTypeDNS {
		return rtpPacket{}, false
	}
	header := udp.Payload
	version, payloadType := header[0]>>6, header[1]&0x7f
	p := rtpPacket{ssrc: binary.BigEndian.Uint32(header[8:]), sequence: binary.BigEndian.Uint16(header[2:]), size: max(udp.Length, 8) - 8}
	return p, version == 2 && (payloadType < 64 || payloadType > 95)
}

// confirmedStreams names the SSRCs that have two packets in a row with close
// numbers. A quarter of random datagrams pass the header checks, but not this.
func confirmedStreams(candidates []rtpPacket) map[uint32]string {
	const closeBy = 16
	last, names := map[uint32]uint16{}, map[uint32]string{}
	for _, p := range candidates {
		if _, confirmed := names[p.ssrc]; confirmed {
			continue
		}
		if previous, seen := last[p.ssrc]; seen && previous != p.sequence && min(p.sequence-previous, previous-p.sequence) <= closeBy {
			names[p.ssrc] = fmt.Sprintf("0x%08X", p.ssrc)
		}
		last[p.ssrc] = p.sequence
	}
	return names
}
