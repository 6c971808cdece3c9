package capture

import (
	"crypto/subtle"
	"encoding/binary"
	"net/netip"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
)

const (
	gtpPort        = 2152
	vxlanPort      = 4789
	genevePort     = 6081
	linuxVXLANPort = 8472 // the default of Linux, which is older than the assigned one

	erspan3 layers.EthernetType = 0x22eb
)

// openTunnel returns the packet inside a datagram and its decoder, or nil if there is none. RTP may use the same
// ports, so the header must fit too.
func openTunnel(udp *layers.UDP) ([]byte, gopacket.Decoder) {
	const headerBytes = 8 // of each of them, without options
	data := udp.Payload
	if len(data) <= headerBytes {
		return nil, nil
	}
	switch udp.DstPort {
	case vxlanPort, linuxVXLANPort: // RFC 7348, section 5
		const hasNetworkID = 0x08
		if data[0]&hasNetworkID != 0 {
			return data[headerBytes:], layers.LayerTypeEthernet
		}
	case genevePort: // RFC 8926, section 3.4
		if version, optionWords := data[0]>>6, int(data[0]&0x3f); version == 0 {
			return after(data, headerBytes+4*optionWords), layers.EthernetType(binary.BigEndian.Uint16(data[2:]))
		}
	case gtpPort: // 3GPP TS 29.281, section 5
		const version1, userData = 0x3, 255
		if data[0]>>4 == version1 && data[1] == userData {
			return afterGTP(data), layers.LinkTypeRaw
		}
	}
	return nil, nil
}

func afterGTP(data []byte) []byte {
	const hasExtensions, hasOptionalFields = 0x04, 0x07
	if data[0]&hasOptionalFields == 0 {
		return data[8:]
	}
	// The optional fields and each extension end with the type of the next, and an extension starts with its length in words.
	end := 12
	for data[0]&hasExtensions != 0 && end < len(data) && data[end-1] != 0 {
		if data[end] == 0 {
			return nil
		}
		end += 4 * int(data[end])
	}
	return after(data, end)
}

// openERSPAN3 reads the one type of ERSPAN that gopacket does not (draft-foschiano-erspan).
func openERSPAN3(data []byte) ([]byte, gopacket.Decoder) {
	const headerBytes, subheaderBytes = 12, 8
	if len(data) >= headerBytes && data[headerBytes-1]&1 != 0 {
		data = after(data, subheaderBytes)
	}
	return after(data, headerBytes), layers.LayerTypeEthernet
}

// openTURN replaces a message of TURN (RFC 8656) by the data in it, and reports whether it did.
// Relays listen on any port, so only the content tells.
func (d *datagram) openTURN() bool { return d.openChannelData() || d.openIndication() }

func (d *datagram) openChannelData() bool {
	const headerBytes = 4
	if len(d.payload) < headerBytes || d.payload[0]>>6 != 1 { // RFC 5766 allows the channels from 0x4000 to 0x7fff
		return false
	}
	size := int(binary.BigEndian.Uint16(d.payload[2:]))
	if padding := d.size - headerBytes - size; padding < 0 || padding > 3 {
		return false
	}
	d.peer = netip.AddrPortFrom(netip.Addr{}, binary.BigEndian.Uint16(d.payload))
	d.payload, d.size = d.payload[headerBytes:min(headerBytes+size, len(d.payload))], size
	return true
}

func (d *datagram) openIndication() (hasData bool) {
	const (
		headerBytes, magicCookie       = 20, 0x2112a442
		sendIndication, dataIndication = 0x0016, 0x0017
		peerAttribute, dataAttribute   = 0x0012, 0x0013
	)
	message := d.payload
	if len(message) < headerBytes || binary.BigEndian.Uint32(message[4:]) != magicCookie {
		return false
	}
	if kind := binary.BigEndian.Uint16(message); kind != sendIndication && kind != dataIndication {
		return false
	}
	for code, value := range attributes(message[headerBytes:], binary.BigEndian) {
		switch {
		case code == peerAttribute && len(value.data) > 4:
			d.peer = unmask(value.data, message[4:headerBytes])
		case code == dataAttribute:
			d.payload, d.size = value.data, value.size
			hasData = true
		}
	}
	return hasData
}

// unmask reads an address that is XORed with the magic cookie and the transaction's ID (RFC 8489, section 14.2).
func unmask(value, mask []byte) netip.AddrPort {
	var host [16]byte
	length := subtle.XORBytes(host[:], value[4:], mask)
	ip, _ := netip.AddrFromSlice(host[:length]) // peers with malformed addresses differ by their ports alone
	return netip.AddrPortFrom(ip, binary.BigEndian.Uint16(value[2:])^binary.BigEndian.Uint16(mask))
}
