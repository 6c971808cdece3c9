package broker

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
)

// A stored message is this byte and then a gob, which unlike JSON keeps strings that are not UTF-8.
// A gob is read by the names of its fields, so those must never change.
const storedVersion = 1

// MarshalStored returns the value of a diverted message's letter.
func MarshalStored[T any](message T) ([]byte, error) {
	buffer := bytes.NewBuffer([]byte{storedVersion})
	err := gob.NewEncoder(buffer).Encode(message)
	return buffer.Bytes(), err
}

// UnmarshalStored reads what MarshalStored wrote.
func UnmarshalStored[T any](value []byte) (message T, _ error) {
	switch {
	case len(value) == 0:
		return message, errors.New("the letter is empty")
	case value[0] != storedVersion:
		return message, fmt.Errorf("the letter has format %d, and this release reads only format %d; redrive it with the release that wrote it", value[0], storedVersion)
	}
	if err := gob.NewDecoder(bytes.NewReader(value[1:])).Decode(&message); err != nil {
		return message, fmt.Errorf("the letter is damaged, or is another broker's: %w", err)
	}
	return message, nil
}
