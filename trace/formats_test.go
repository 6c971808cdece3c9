package trace

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"
)

func zipped(text string) string {
	var file bytes.Buffer
	w := gzip.NewWriter(&file)
	_, _ = io.WriteString(w, text) // a buffer takes everything
	_ = w.Close()
	return file.String()
}

func kcat(partition, ts int, key, rest string) string {
	return fmt.Sprintf(`{"topic":"t","partition":%d,"offset":7,"tstype":"create","ts":%d,"broker":1,"key":%s,%s}`+"\n", partition, ts, key, rest)
}

func TestOtherFormatsReadAlike(t *testing.T) {
	lines := func(format string) string {
		return fmt.Sprintf(format, 1, 0) + fmt.Sprintf(format, 3, 2) + fmt.Sprintf(format, 2, 1500)
	}
	dump := func(rest string) string {
		return kcat(0, 0, `"k"`, fmt.Sprintf(rest, 1)) + kcat(0, 2, `"k"`, fmt.Sprintf(rest, 3)) + kcat(0, 9, `"k"`, `"payload":null`) +
			"% Reached end of topic\n" + kcat(0, 1500, `"k"`, fmt.Sprintf(rest, 2))
	}
	for name, tc := range map[string]struct {
		file    string
		options Options
	}{
		"flat":           {file: lines(`{"Seq":%d,"time_ms":%d}` + "\r\n\n")},
		"nested":         {file: "\ufeffRun 7\n" + lines(`{"a":{"seq":"%d","x":[{"}":1}]},"b":{"time_ms":%d}}`+"\n")},
		"named":          {file: lines(`{"seq":0,"a.b":{"n":%d},"t":%d}` + "\n"), options: Options{Columns: Columns{Position: "a.b.n", Arrival: "t"}, TimeUnit: "ms"}},
		"indented array": {file: "[\n" + lines("  {\n    \"seq\": %d,\n    \"time_ms\": %d\n  },\n") + "]"},
		"gzip":           {file: zipped(lines(`{"seq":%d,"time_ms":%d}`))},
		"joined gzip":    {file: zipped("seq,time_ms\n1,0\n") + zipped("3,2\n2,1500")},
		"since 1970":     {file: "seq,timestamp\n1,1700000000.000\n3,1700000000.002\n2,1700000001.5"},
		"payload":        {file: dump(`"payload":"{\"seq\":%d}"`), options: Options{Columns: Columns{Position: "payload.seq"}}},
		"avro payload":   {file: dump(`"payload":{"seq":%d}`)},
		"header list":    {file: dump(`"headers":["n","9","x",null,"n","%d"],"payload":"text"`), options: Options{Columns: Columns{Position: "headers.n"}}},
		"header map":     {file: dump(`"headers":{"seq":["9","%d"]},"payload":"text"`)},
		"statuses":       {file: "Status,time_ms\nPaid,0\ndone,2\nStatus,time_ms\nshipped,1500", options: Options{Statuses: []string{"created", "paid", "shipped", "done"}}},
	} {
		if got, err := Read(strings.NewReader(tc.file), tc.options); err != nil {
			t.Errorf("%s: %v", name, err)
		} else if arrivals(got) != "1@0 3@2 2@1500" {
			t.Errorf("%s: got %s", name, arrivals(got))
		}
	}
}

func TestDumpKeepsEachPartitionsOrder(t *testing.T) {
	message := func(partition, ts, seq int) string {
		return kcat(partition, ts, `"{\"id\":1}"`, fmt.Sprintf(`"payload":"{\"seq\":%d}"`, seq))
	}
	got, err := Read(strings.NewReader(message(1, 20, 2)+message(1, 50, 5)+message(1, 40, 4)+message(0, 10, 1)+message(0, 30, 3)), Options{})
	if err != nil || arrivals(got) != "1@0 2@10 3@20 5@40 4@30" || !slices.Equal(got.Keys, []string{`{"id":1}`}) {
		t.Errorf("got %s, %v", arrivals(got), err)
	}
}

func TestKeyIsTakenUnlessPositionsCountAcrossKeys(t *testing.T) {
	for rows, want := range map[string]int{"a,1 b,1 a,2": 2, "a,1 b,900 a,2 b,901": 2, "a,1 b,2 a,3 b,4": 0} {
		got, err := Read(strings.NewReader("Key,seq\n"+strings.ReplaceAll(rows, " ", "\n")), Options{Period: 1})
		if err != nil || len(got.Keys) != want {
			t.Errorf("%s: got %+v, %v", rows, got, err)
		}
	}
}

func TestKeyedExportsArePutInOrderOfArrival(t *testing.T) {
	for _, rows := range []string{"a,1,0 a,2,30 a,3,20 b,1,10", "a,1,0 a,3,20 a,2,30 b,1,10", "a,1,0 b,1,10 a,2,30 a,3,20"} {
		got, err := Read(strings.NewReader("key,seq,time_ms\n"+strings.ReplaceAll(rows, " ", "\n")), Options{})
		if err != nil || arrivals(got) != "1@0 1@10 3@20 2@30" {
			t.Errorf("%s: got %s, %v", rows, arrivals(got), err)
		}
	}
}

func TestBadFilesOfOtherFormats(t *testing.T) {
	const good = `{"seq":1,"time_ms":2}` + "\n"
	for _, tc := range []struct {
		file, want string
		options    Options
	}{
		{file: good + "\n" + `{"seq":2,"ti` + "\n" + good, want: "line 3: a string is not closed"},
		{file: good + `{"seq":2,` + "\n" + good, want: "line 2: the object is cut short"},
		{file: good + `{"seq":2,}`, want: "line 2: the object is not valid JSON"},
		{file: "[" + good + "panic: \x1b[2J", want: `line 2: "panic: \x1b[2J" is not a JSON object`},
		{file: good + `{"seq":-2,"time_ms":2}`, want: `line 2: "-2" in column "seq" is negative`},
		{file: `{"a":` + strings.Repeat("[", 1000), want: "nested more than 100 deep"},
		{file: kcat(0, 1, `"k"`, `"payload":"{\"n\":1}"`), want: `no position column among "topic"`, options: Options{By: ByPosition}},
		{file: kcat(0, 1, `"k"`, `"payload":""`), want: "never a key's position", options: Options{Columns: Columns{Position: "offset"}}},
		{file: "status,time_ms\nrefunded,1", want: `"refunded" in column "status" is not in --order`, options: Options{Statuses: []string{"paid"}}},
		{file: zipped(strings.Repeat(good, 1000))[:60], want: "gzip file is cut short"},
		{file: zipped("seq,time_ms\n" + strings.Repeat(strings.Repeat(" ", 1<<20)+"\n", 64)), want: "300 times its size"},
	} {
		if _, err := Read(strings.NewReader(tc.file), tc.options); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%.60q: got %v, want %q", tc.file, err, tc.want)
		}
	}
}

// rtpCapture has two RTP streams among RTCP and other datagrams.
func rtpCapture(t testing.TB, ng bool) string {
	rtp := func(kind byte, sequence uint16, ssrc byte) []byte {
		return []byte{0x80, kind, byte(sequence >> 8), byte(sequence), 0, 0, 0, 0, 0, 0, 0, ssrc}
	}
	var file bytes.Buffer
	classic := pcapgo.NewWriter(&file)
	write, flush, err := classic.WritePacket, func() error { return nil }, error(nil)
	if ng {
		var w *pcapgo.NgWriter
		w, err = pcapgo.NewNgWriter(&file, layers.LinkTypeEthernet)
		write, flush = w.WritePacket, w.Flush
	} else {
		err = classic.WriteFileHeader(65536, layers.LinkTypeEthernet)
	}
	for i, payload := range [][]byte{rtp(96, 65535, 1), rtp(200, 6, 1), rtp(0, 9, 2), rtp(96, 77, 3), []byte("hello"), rtp(96, 0, 1), rtp(0, 8, 2)} {
		packet := gopacket.NewSerializeBuffer()
		err = errors.Join(err, gopacket.SerializeLayers(packet, gopacket.SerializeOptions{FixLengths: true},
			&layers.Ethernet{SrcMAC: make(net.HardwareAddr, 6), DstMAC: make(net.HardwareAddr, 6), EthernetType: layers.EthernetTypeIPv6},
			&layers.IPv6{Version: 6, NextHeader: layers.IPProtocolUDP, SrcIP: net.IPv6loopback, DstIP: net.IPv6loopback},
			&layers.UDP{SrcPort: 5004, DstPort: 5004}, gopacket.Payload(payload)))
		size := len(packet.Bytes())
		err = errors.Join(err, write(gopacket.CaptureInfo{Timestamp: time.UnixMilli(int64(1000 + i)), CaptureLength: size, Length: size}, packet.Bytes()))
	}
	if err := errors.Join(err, flush()); err != nil {
		t.Fatal(err)
	}
	return file.String()
}

func TestCaptures(t *testing.T) {
	for _, file := range []string{rtpCapture(t, false), rtpCapture(t, true), zipped(rtpCapture(t, true))} {
		got, err := Read(strings.NewReader(file), Options{})
		if err != nil || arrivals(got) != "65535@0 9@2 0@5 8@6" || !slices.Equal(got.Keys, []string{"0x00000001", "0x00000002"}) || got.Wrap != 16 {
			t.Fatalf("got %+v, %v", got, err)
		}
	}
	for _, whole := range []string{rtpCapture(t, false), rtpCapture(t, true)} {
		got, err := Read(strings.NewReader(whole[:len(whole)-9]), Options{})
		if err != nil || arrivals(got) != "65535@0 0@5" || !strings.Contains(got.Notes[1], "ends in the middle of packet 7") {
			t.Errorf("cut short: got %+v, %v", got, err)
		}
	}
}

func TestCaptureOfBareIPv4(t *testing.T) {
	var file bytes.Buffer
	w := pcapgo.NewWriter(&file)
	err := w.WriteFileHeader(1500, layers.LinkTypeIPv4)
	for sequence := range byte(2) {
		packet := []byte{
			0x45, 0, 0, 40, 0, 0, 0, 0, 64, 17, 0, 0, 192, 0, 2, 1, 192, 0, 2, 2, // IP
			0x13, 0x88, 0x13, 0x8a, 0, 20, 0, 0, // UDP
			0x80, 96, 0, sequence, 0, 0, 0, 0, 0, 0, 0, 7, // RTP
		}
		err = errors.Join(err, w.WritePacket(gopacket.CaptureInfo{Timestamp: time.Unix(1, 0), CaptureLength: len(packet), Length: len(packet)}, packet))
	}
	if err != nil {
		t.Fatal(err)
	}
	if got, err := Read(&file, Options{}); err != nil || got.len != 2 {
		t.Errorf("got %+v, %v", got, err)
	}
}
