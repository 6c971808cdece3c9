package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"testing"
)

var testSession = sessionNamed("DEMO")

func textOf(sequence uint64) string { return fmt.Sprint("m", sequence) }

// markOf returns a heartbeat, or the end of the session.
func markOf(next uint64, count uint16) []byte { return header{testSession, next, count}.encode() }

func packetOf(first uint64, count int) []byte {
	data := header{testSession, first, uint16(count)}.encode()
	for i := range uint64(count) {
		text := textOf(first + i)
		data = append(binary.BigEndian.AppendUint16(data, uint16(len(text))), text...)
	}
	return data
}

func TestTheWireFormat(t *testing.T) {
	const head = "DEMO      \x00\x00\x00\x00\x00\x00\x01\x02"
	const whole = head + "\x00\x03" + "\x00\x02ab" + "\x00\x00" + "\x00\x01c"
	p, err := parsePacket([]byte(whole))
	got, want := maps.Collect(p.messages()), map[uint64][]byte{258: []byte("ab"), 259: {}, 260: []byte("c")}
	if err != nil || !maps.EqualFunc(got, want, bytes.Equal) {
		t.Errorf("got %v and %v", got, err)
	}
	if got := string(header{testSession, 258, 3}.encode()); got != whole[:headerSize] {
		t.Errorf("a request is %q", got)
	}

	malformed := []string{whole + "\x00", whole + "\x00\x00", head + "\x00\x00\x00\x01a", head + "\xff\xff\x00\x01a"}
	for size := range len(whole) {
		malformed = append(malformed, whole[:size])
	}
	for _, data := range malformed {
		if _, err := parsePacket([]byte(data)); err == nil {
			t.Errorf("%q was accepted", data)
		}
	}
}
