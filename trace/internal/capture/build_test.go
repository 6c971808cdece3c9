package capture

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"
)

var captureStart = time.Unix(1e9, 0)

// wirePacket is an RTP packet as a test describes it.
type wirePacket struct {
	at              time.Duration
	from, to        string
	ssrc, timestamp uint32
	sequence        uint16
	content         byte
	device          int
}

const rtpBytes = 100

func (p wirePacket) rtp() []byte {
	header := binary.BigEndian.AppendUint16([]byte{0x80, 96}, p.sequence)
	header = binary.BigEndian.AppendUint32(header, p.timestamp)
	header = binary.BigEndian.AppendUint32(header, p.ssrc)
	return append(header, bytes.Repeat([]byte{p.content}, rtpBytes-len(header))...)
}

// carrying returns an IP packet between p's hosts.
func (p wirePacket) carrying(payload []byte) []byte {
	return inUDP(cmp.Or(p.from, "192.0.2.1"), p.to, 5004, payload)
}

func (p wirePacket) ip() []byte { return p.carrying(p.rtp()) }

func serialize(payload []byte, headers ...gopacket.SerializableLayer) []byte {
	buffer := gopacket.NewSerializeBuffer()
	if err := gopacket.SerializeLayers(buffer, gopacket.SerializeOptions{FixLengths: true}, append(headers, gopacket.Payload(payload))...); err != nil {
		panic(err)
	}
	return buffer.Bytes()
}

func inIP(from, to string, protocol layers.IPProtocol, payload []byte) []byte {
	if strings.Contains(to, ":") {
		return serialize(payload, &layers.IPv6{Version: 6, NextHeader: protocol, SrcIP: net.ParseIP(from), DstIP: net.ParseIP(to)})
	}
	return serialize(payload, &layers.IPv4{Version: 4, Protocol: protocol, SrcIP: net.ParseIP(from), DstIP: net.ParseIP(to)})
}

func inUDP(from, to string, port layers.UDPPort, payload []byte) []byte {
	return inIP(from, to, layers.IPProtocolUDP, serialize(payload, &layers.UDP{SrcPort: 40000, DstPort: port}))
}

func typeOf(ip []byte) layers.EthernetType {
	if ip[0]>>4 == 6 {
		return layers.EthernetTypeIPv6
	}
	return layers.EthernetTypeIPv4
}

func inEthernet(ip []byte) []byte {
	return serialize(ip, &layers.Ethernet{SrcMAC: make(net.HardwareAddr, 6), DstMAC: make(net.HardwareAddr, 6), EthernetType: typeOf(ip)})
}

func byTime(parts ...[]wirePacket) []wirePacket {
	packets := slices.Concat(parts...)
	slices.SortStableFunc(packets, func(a, b wirePacket) int { return cmp.Compare(a.at, b.at) })
	return packets
}

func changed(packets []wirePacket, change func(p *wirePacket)) []wirePacket {
	packets = slices.Clone(packets)
	for i := range packets {
		change(&packets[i])
	}
	return packets
}

// plain returns packets with the numbers from 0, one every 20 ms.
func plain(count int) []wirePacket {
	s := sender{wirePacket{to: "192.0.2.7", ssrc: 8}, 1, 160}
	return s.send(count)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func infoOf(p wirePacket, data []byte) gopacket.CaptureInfo {
	return gopacket.CaptureInfo{Timestamp: captureStart.Add(p.at), CaptureLength: len(data), Length: len(data), InterfaceIndex: p.device}
}

// pcapOf writes the frames that each packet gives.
func pcapOf(t testing.TB, link layers.LinkType, packets []wirePacket, frames func(p wirePacket) [][]byte) []byte {
	var file bytes.Buffer
	w := pcapgo.NewWriter(&file)
	must(t, w.WriteFileHeader(65535, link))
	for _, p := range packets {
		for _, data := range frames(p) {
			must(t, w.WritePacket(infoOf(p, data), data))
		}
	}
	return file.Bytes()
}

// pcapngOf writes a file of two interfaces, of which the second has bare IP.
func pcapngOf(t testing.TB, packets []wirePacket) []byte {
	var file bytes.Buffer
	w, err := pcapgo.NewNgWriter(&file, layers.LinkTypeEthernet)
	must(t, err)
	_, err = w.AddInterface(pcapgo.NgInterface{LinkType: layers.LinkTypeRaw, TimestampResolution: 9})
	must(t, err)
	for _, p := range packets {
		data := p.ip()
		if p.device == 0 {
			data = inEthernet(data)
		}
		must(t, w.WritePacket(infoOf(p, data), data))
	}
	must(t, w.Flush())
	return file.Bytes()
}

func read(file []byte, keepsOrder bool) (*Capture, error) {
	r, err := Open(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	return Collect(r, 1e6, keepsOrder)
}

// expect wants a file to give just these packets, in their order, in so many keys and epochs.
func expect(t *testing.T, what string, file []byte, keys, epochs int, want []wirePacket) *Capture {
	t.Helper()
	c, err := read(file, false)
	if err != nil {
		t.Fatalf("%s: %v", what, err)
	}
	var got []Packet
	for p := range c.Packets() {
		got = append(got, p)
	}
	isSame := slices.EqualFunc(got, want, func(p Packet, w wirePacket) bool {
		return p.Sequence == w.sequence && int64(p.At) == captureStart.Add(w.at).UnixNano() && p.Size == rtpBytes
	})
	if len(c.Keys) != keys || c.Epochs != epochs || !isSame {
		t.Errorf("%s, from %+v: got keys %q, %d epochs, and %d packets for %d, the same: %t", what, want[0], c.Keys, c.Epochs, len(got), len(want), isSame)
	}
	return c
}
