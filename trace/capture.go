package trace

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net/netip"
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
	flow           uint32 // an index of datagrams.flows
	timestamp      uint32
	digest         uint32 // of the start of the payload
	sequence, size uint16
}

// flow is the packets of one SSRC from one address to another.
type flow struct {
	ssrc     uint32
	from, to netip.AddrPort
}

// datagrams are those of a capture that may be RTP.
type datagrams struct {
	packets []rtpPacket
	flows   []flow
	numbers map[flow]uint32
}

func readCapture(r io.Reader, start []byte, options Options, into *Trace) error {
	if options.namesColumns() {
		return errors.New("a capture has no columns to name: its positions are RTP sequence numbers, and its keys SSRCs")
	}
	d := datagrams{numbers: map[flow]uint32{}}
	total, err := d.read(r, bytes.HasPrefix(start, []byte(pcapngMagic)))
	wasCut := errors.Is(err, io.ErrUnexpectedEOF) && total > 0
	if err != nil && !wasCut {
		return fmt.Errorf("packet %d: %w", total+1, err)
	}
	streams := findStreams(d)
	if len(streams) == 0 {
		return fmt.Errorf("none of the %d packets belongs to an RTP stream over UDP", total)
	}
	if len(streams) > maxLabels {
		return fmt.Errorf("there are more than %d million RTP streams", maxLabels/1_000_000)
	}
	restarts := d.addRows(streams, into)
	into.HasSizes, into.HasArrivals, into.Wrap = true, true, 16
	into.Columns = "position from the 16-bit sequence number, arrival from the capture time, key from the SSRC"
	into.notef("%d of %d packets are RTP; %s", into.len, total, into.Columns)
	noteStreams(streams, into)
	if restarts > 0 {
		into.notef("restarts that the RTP timestamps show, each taken as a new epoch: %d", restarts)
	}
	if wasCut {
		into.notef("the capture ends in the middle of packet %d", total+1)
	}
	into.takeAsRecorded()
	return nil
}

// addRows keeps the order of the capture.
func (d *datagrams) addRows(streams []*rtpStream, into *Trace) (restarts int) {
	type label struct {
		key, epoch uint32
		isRTP      bool
	}
	labels := make([]label, len(d.packets))
	for key, s := range streams {
		into.Keys = append(into.Keys, s.name())
		epochs := findEpochs(d.packets, s.packets)
		for i, packet := range s.packets {
			labels[packet] = label{uint32(key), epochs[i], true}
		}
		last := int(slices.Max(epochs))
		restarts, into.Epochs = restarts+last, max(into.Epochs, last+1)
	}
	for i, p := range d.packets {
		if l := labels[i]; l.isRTP {
			into.add(Message{Pos: uint64(p.sequence), Origin: p.at, Arrival: p.at, Key: l.key, Epoch: l.epoch, Size: uint32(p.size)})
		}
	}
	return restarts
}

func (d *datagrams) read(r io.Reader, isPcapng bool) (total int, err error) {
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
		d.add(gopacket.NewPacket(data, link, gopacket.DecodeOptions{Lazy: true, NoCopy: true}), engine.Time(info.Timestamp.UnixNano()))
		if len(d.packets) > maxRows {
			err = errTooManyRows
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return total, err
}

// add applies the header checks of RFC 3550, and tells RTCP apart as RFC 5761 does.
func (d *datagrams) add(packet gopacket.Packet, at engine.Time) {
	const headerBytes, digestedBytes = 12, 256
	udp, ok := packet.TransportLayer().(*layers.UDP)
	if !ok || len(udp.Payload) < headerBytes || udp.NextLayerType() == layers.LayerTypeDNS || packet.NetworkLayer() == nil {
		return
	}
	rtp := udp.Payload
	if version, payloadType := rtp[0]>>6, rtp[1]&0x7f; version != 2 || payloadType >= 64 && payloadType <= 95 {
		return
	}
	from, to := packet.NetworkLayer().NetworkFlow().Endpoints()
	f := flow{binary.BigEndian.Uint32(rtp[8:]), address(from, udp.SrcPort), address(to, udp.DstPort)}
	number, known := d.numbers[f]
	if !known {
		number = uint32(len(d.flows))
		d.numbers[f], d.flows = number, append(d.flows, f)
	}
	d.packets = append(d.packets, rtpPacket{
		at: at, flow: number, timestamp: binary.BigEndian.Uint32(rtp[4:]), digest: crc32.ChecksumIEEE(rtp[headerBytes:min(len(rtp), digestedBytes)]),
		sequence: binary.BigEndian.Uint16(rtp[2:]), size: max(udp.Length, 8) - 8,
	})
}

func address(host gopacket.Endpoint, port layers.UDPPort) netip.AddrPort {
	ip, _ := netip.AddrFromSlice(host.Raw()) // UDP comes over IP
	return netip.AddrPortFrom(ip, uint16(port))
}
