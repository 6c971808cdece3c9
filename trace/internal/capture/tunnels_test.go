package capture

import (
	"encoding/binary"
	"net"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/gopacket/gopacket/layers"
)

// tunnel puts one IP packet into another, between two hosts.
type tunnel func(from, to string, ip []byte) []byte

func overUDP(port layers.UDPPort, wrap func(ip []byte) []byte) tunnel {
	return func(from, to string, ip []byte) []byte { return inUDP(from, to, port, wrap(ip)) }
}

func overGRE(gre layers.GRE, header ...byte) tunnel {
	return func(from, to string, ip []byte) []byte {
		return inIP(from, to, layers.IPProtocolGRE, serialize(slices.Concat(header, inEthernet(ip)), &gre))
	}
}

func vxlan(ip []byte) []byte {
	return serialize(inEthernet(ip), &layers.VXLAN{ValidIDFlag: true, VNI: 7})
}

func gtp(header layers.GTPv1U) tunnel {
	header.Version, header.ProtocolType, header.MessageType = 1, 1, 255
	return overUDP(2152, func(ip []byte) []byte { return serialize(ip, &header) })
}

var tunnels = map[string]tunnel{
	"VXLAN":                overUDP(4789, vxlan),
	"VXLAN of Linux":       overUDP(8472, vxlan),
	"GTP-U":                gtp(layers.GTPv1U{}),
	"GTP-U with a counter": gtp(layers.GTPv1U{SequenceNumberFlag: true, SequenceNumber: 9}),
	"GTP-U with extensions": gtp(layers.GTPv1U{ExtensionHeaderFlag: true, GTPExtensionHeaders: []layers.GTPExtensionHeader{
		{Type: 0x85, Content: []byte{0, 9}}, {Type: 0x81, Content: []byte{1, 2, 3, 4, 5, 6}},
	}}),
	"Geneve": overUDP(6081, func(ip []byte) []byte {
		option := &layers.GeneveOption{Class: 0x108, Type: 1, Data: []byte{1, 2, 3, 4}}
		return serialize(ip, &layers.Geneve{Protocol: typeOf(ip), Options: []*layers.GeneveOption{option}})
	}),
	"GRE":                         overGRE(layers.GRE{Protocol: layers.EthernetTypeTransparentEthernetBridging}),
	"ERSPAN I":                    overGRE(layers.GRE{Protocol: 0x88be}),
	"ERSPAN II":                   overGRE(layers.GRE{Protocol: 0x88be, SeqPresent: true}, 0x10, 0, 0, 1, 0, 0, 0, 0),
	"ERSPAN III":                  overGRE(layers.GRE{Protocol: 0x22eb, SeqPresent: true}, 0x20, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 6),
	"ERSPAN III with a subheader": overGRE(layers.GRE{Protocol: 0x22eb}, 0x20, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 7, 1, 2, 3, 4, 5, 6, 7, 8),
}

func TestARelaysLegsAreFoundInsideTunnels(t *testing.T) {
	sent := plain(10)
	packets := byTime(sent, changed(sent, func(p *wirePacket) {
		p.from, p.to = "2001:db8::7", "2001:db8::9"
		p.at += time.Millisecond
	}))
	check := func(what string, wrap func(ip []byte) []byte) {
		for _, cut := range []int{0, rtpBytes - rtpHeaderBytes} { // as by a short snapshot length
			file := pcapOf(t, layers.LinkTypeEthernet, packets, func(p wirePacket) [][]byte {
				data := inEthernet(wrap(p.ip()))
				return [][]byte{data[:len(data)-cut]}
			})
			if got := expect(t, what, file, 2, 1, packets); got.Keys[0] != "0x00000008 to 192.0.2.7:5004" {
				t.Errorf("%s: the keys are %q", what, got.Keys)
			}
		}
	}
	for name, inner := range tunnels {
		check(name, func(ip []byte) []byte { return inner("10.0.0.1", "10.0.0.2", ip) })
		for outerName, outer := range tunnels {
			check(name+" in "+outerName, func(ip []byte) []byte { return outer("fd00::1", "fd00::2", inner("10.0.0.1", "10.0.0.2", ip)) })
		}
	}
}

func TestRTPMayUseThePortOfATunnel(t *testing.T) {
	for _, port := range []layers.UDPPort{2152, 4789, 6081, 8472, 3478} {
		file := pcapOf(t, layers.LinkTypeRaw, plain(5), func(p wirePacket) [][]byte { return [][]byte{inUDP("192.0.2.1", p.to, port, p.rtp())} })
		expect(t, port.String(), file, 1, 1, plain(5))
	}
}

func withLength(code uint16, value []byte) []byte {
	return append(binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint16(nil, code), uint16(len(value))), value...)
}

// indication has a transaction ID that differs from packet to packet, and an attribute that needs padding.
func indication(kind uint16, peer string, p wirePacket) []byte {
	mask := []byte{0x21, 0x12, 0xa4, 0x42, byte(p.sequence), 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}
	host := netip.MustParseAddr(peer).AsSlice()
	for i := range host {
		host[i] ^= mask[i]
	}
	address := slices.Concat([]byte{0, byte(1 + len(host)/16), 0x33, 0x44}, host)
	list := slices.Concat(withLength(0x8022, []byte("abcde")), []byte{0, 0, 0}, withLength(0x12, address), withLength(0x13, p.rtp()))
	return slices.Insert(withLength(kind, list), 4, mask...)
}

func TestRTPIsFoundInsideTURN(t *testing.T) {
	const send, data = 0x16, 0x17
	for name, c := range map[string]struct {
		keys     int
		messages func(p wirePacket) [][]byte
	}{
		"a channel":        {1, func(p wirePacket) [][]byte { return [][]byte{withLength(0x4000, p.rtp())} }},
		"a padded channel": {1, func(p wirePacket) [][]byte { return [][]byte{append(withLength(0x7ffe, p.rtp()), 0, 0)} }},
		"nested channels":  {1, func(p wirePacket) [][]byte { return [][]byte{withLength(0x4000, withLength(0x4001, p.rtp()))} }},
		"Send":             {1, func(p wirePacket) [][]byte { return [][]byte{indication(send, "203.0.113.1", p)} }},
		"Data":             {1, func(p wirePacket) [][]byte { return [][]byte{indication(data, "2001:db8::5", p)} }},
		"beside other data": {1, func(p wirePacket) [][]byte {
			return [][]byte{withLength(0x4000, p.rtp()), indication(1, "203.0.113.1", p), append(withLength(0x4000, p.rtp()), 1, 2, 3, 4)}
		}},
		"two peers, whose channels are bound later": {2, func(p wirePacket) [][]byte {
			if p.sequence < 5 {
				return [][]byte{indication(send, "2001:db8::5", p), indication(send, "2001:db8::6", p)}
			}
			return [][]byte{withLength(0x4000, p.rtp()), withLength(0x4001, p.rtp())}
		}},
	} {
		file := pcapOf(t, layers.LinkTypeRaw, plain(10), func(p wirePacket) (frames [][]byte) {
			for _, message := range c.messages(p) {
				frames = append(frames, tunnels["GTP-U"]("fd00::1", "fd00::2", p.carrying(message)))
			}
			return frames
		})
		expect(t, name, file, c.keys, 1, byTime(slices.Repeat(plain(10), c.keys)))
	}
}

// fragments splits a datagram where the second part looks like one of its own.
func fragments(isIPv6 bool, port layers.UDPPort, payload []byte) (frames [][]byte) {
	const split = 88
	udp := serialize(payload, &layers.UDP{SrcPort: 40000, DstPort: port})
	copy(udp[split:], udp[:8+rtpHeaderBytes])
	binary.BigEndian.PutUint16(udp[split+4:], uint16(len(udp)-split))
	for i, part := range [][]byte{udp[:split], udp[split:]} {
		offset := uint16(i * split / 8)
		if isIPv6 {
			header := &layers.IPv6Fragment{NextHeader: layers.IPProtocolUDP, FragmentOffset: offset, MoreFragments: i == 0}
			frames = append(frames, inIP("2001:db8::1", "2001:db8::7", layers.IPProtocolIPv6Fragment, serialize(part, header)))
			continue
		}
		header := &layers.IPv4{Version: 4, Protocol: layers.IPProtocolUDP, FragOffset: offset, SrcIP: net.IP{192, 0, 2, 1}, DstIP: net.IP{192, 0, 2, 7}}
		if i == 0 {
			header.Flags = layers.IPv4MoreFragments
		}
		frames = append(frames, serialize(part, header))
	}
	return frames
}

func TestAFirstFragmentHasTheRTPHeader(t *testing.T) {
	for _, hosts := range [][2]string{{"192.0.2.1", "192.0.2.7"}, {"2001:db8::1", "2001:db8::7"}} {
		packets := slices.Delete(changed(plain(200), func(p *wirePacket) { p.from, p.to = hosts[0], hosts[1] }), 55, 56)
		for name, wrap := range map[string]func(p wirePacket) (layers.UDPPort, []byte){
			"RTP":  func(p wirePacket) (layers.UDPPort, []byte) { return 5004, p.rtp() },
			"TURN": func(p wirePacket) (layers.UDPPort, []byte) { return 3478, withLength(0x4000, p.rtp()) },
			"VXLAN": func(p wirePacket) (layers.UDPPort, []byte) {
				return 4789, vxlan(inUDP("10.0.0.1", "10.0.0.2", 5004, p.rtp()))
			},
		} {
			file := pcapOf(t, layers.LinkTypeRaw, packets, func(p wirePacket) [][]byte {
				port, payload := wrap(p)
				if p.sequence%10 == 0 {
					return fragments(net.ParseIP(p.to).To4() == nil, port, payload)
				}
				return [][]byte{inUDP(p.from, p.to, port, payload)}
			})
			expect(t, name+" to "+hosts[1], file, 1, 1, packets)
		}
	}
}
