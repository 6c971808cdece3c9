// Package capture reads RTP over UDP from pcap and pcapng files.
//
// A Reader yields each datagram that passes the header checks of RFC 3550, with its innermost addresses. A quarter of
// random datagrams pass them too, so only the whole capture shows which are RTP. Collect finds that out, in these steps:
//
//  1. The interfaces are merged by time, because a capturing tool writes each in bursts.
//  2. The flows of one SSRC to one receiver become a stream, if their packets agree. So do those that RIST sent again.
//  3. A stream is RTP if two of its packets in a row have close sequence numbers.
//  4. A packet that was seen at several places on its way counts once.
//  5. The RTP timestamps show where a sender has restarted.
package capture

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net/netip"

	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"

	"github.com/reseq/reseq/engine"
)

// MagicBytes is how much of a file Is needs.
const MagicBytes = 12

// Is reports whether a file that starts so is a capture.
func Is(start []byte) bool {
	if len(start) < 4 {
		return false
	}
	switch string(start[:4]) {
	case "\xa1\xb2\xc3\xd4", "\xd4\xc3\xb2\xa1", "\xa1\xb2\x3c\x4d", "\x4d\x3c\xb2\xa1":
		return true
	}
	return isPcapng(start)
}

// Packet is a datagram that may be RTP.
type Packet struct {
	At        engine.Time
	Sequence  uint16
	Size      uint16 // of the RTP header and its payload
	flow      uint32 // an index of Reader.flows
	timestamp uint32
	digest    uint32 // of the start of the payload
}

// path is the way of one SSRC from one address to another.
type path struct {
	ssrc     uint32
	from, to netip.AddrPort
	// Inside TURN, peer is the address at the far side of the relay. For a channel, it has only a port: the channel's number.
	peer netip.AddrPort
}

// flow is the packets of one path that were seen at one place.
type flow struct {
	path
	tap
}

// frame is a packet as a file holds it. Its data is valid until the next is read.
type frame struct {
	data       []byte
	at         engine.Time
	link       layers.LinkType
	device     uint32 // numbers the interfaces of a pcapng file
	isOutgoing bool
	lacksTime  bool
}

// Reader yields the packets of a capture in the order of the file.
type Reader struct {
	nextFrame  func() (frame, error)
	decoder    decoder
	frames     int
	wasCut     bool
	lacksTimes bool

	flows   []flow
	numbers map[flow]uint32 // the indexes of flows
	latest  uint32          // the flow of the packet before
}

// Open reads the header of a file for which Is holds.
func Open(input io.Reader) (*Reader, error) {
	buffered := bufio.NewReader(input)
	r := &Reader{numbers: map[flow]uint32{}}
	if start, _ := buffered.Peek(MagicBytes); isPcapng(start) { // an error comes again with the next read
		r.nextFrame = (&pcapng{input: buffered}).next
		return r, nil
	}
	file, err := pcapgo.NewReader(buffered)
	if err != nil {
		return nil, fmt.Errorf("the header of the capture: %w", err)
	}
	r.nextFrame = func() (frame, error) {
		data, info, err := file.ZeroCopyReadPacketData()
		return frame{data: data, at: engine.Time(info.Timestamp.UnixNano()), link: file.LinkType()}, err
	}
	return r, nil
}

// Next overwrites p, or returns io.EOF. A capture may end in the middle of a packet, as it does if its tool was killed.
func (r *Reader) Next(p *Packet) error {
	for {
		f, err := r.nextFrame()
		switch {
		case errors.Is(err, io.EOF):
			return io.EOF
		case errors.Is(err, io.ErrUnexpectedEOF) && r.frames > 0:
			r.wasCut = true
			return io.EOF
		case err != nil:
			return fmt.Errorf("packet %d: %w", r.frames+1, err)
		}
		r.frames++
		if d := r.decoder.decode(f); d != nil && mayBeRTP(d) {
			r.lacksTimes = r.lacksTimes || f.lacksTime
			*p = r.packetOf(d, f.at)
			return nil
		}
	}
}

// SSRC names the sender of a packet that Next gave.
func (r *Reader) SSRC(p Packet) string { return ssrcName(r.flows[p.flow].ssrc) }

func ssrcName(ssrc uint32) string { return fmt.Sprintf("0x%08X", ssrc) }

const rtpHeaderBytes = 12

// mayBeRTP applies the header checks of RFC 3550, and tells RTCP apart as RFC 5761 does.
func mayBeRTP(d *datagram) bool {
	const dnsPort = 53 // the random number at the start of a query often passes the checks
	if len(d.payload) < rtpHeaderBytes || d.from.Port() == dnsPort || d.to.Port() == dnsPort {
		return false
	}
	version, payloadType := d.payload[0]>>6, d.payload[1]&0x7f
	isRTCP := payloadType >= 64 && payloadType <= 95
	return version == 2 && !isRTCP
}

func (r *Reader) packetOf(d *datagram, at engine.Time) Packet {
	const digestedBytes = 256
	rtp := d.payload
	d.ssrc = binary.BigEndian.Uint32(rtp[8:])
	return Packet{
		At:        at,
		Sequence:  binary.BigEndian.Uint16(rtp[2:]),
		Size:      uint16(d.size),
		flow:      r.number(d.flow),
		timestamp: binary.BigEndian.Uint32(rtp[4:]),
		digest:    crc32.ChecksumIEEE(rtp[rtpHeaderBytes:min(len(rtp), digestedBytes)]),
	}
}

func (r *Reader) number(f flow) uint32 {
	if len(r.flows) > 0 && r.flows[r.latest] == f {
		return r.latest
	}
	number, isKnown := r.numbers[f]
	if !isKnown {
		number = uint32(len(r.flows))
		r.numbers[f] = number
		r.flows = append(r.flows, f)
	}
	r.latest = number
	return number
}
