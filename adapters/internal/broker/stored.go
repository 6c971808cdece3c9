package broker

import (
	"bytes"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
)

// A stored message is this byte and then a gob or JSON. Both are read by the names of their fields, so those must never change.
const storedVersion = 1

// MarshalStored returns the value of a diverted message's letter. It is a gob, which keeps strings that are not UTF-8.
func MarshalStored[T any](message T) ([]byte, error) {
	buffer := bytes.NewBuffer([]byte{storedVersion})
	err := gob.NewEncoder(buffer).Encode(message)
	return buffer.Bytes(), err
}

// UnmarshalStored reads what MarshalStored wrote.
func UnmarshalStored[T any](value []byte) (T, error) {
	return unmarshal(value, func(body []byte, message *T) error { return gob.NewDecoder(bytes.NewReader(body)).Decode(message) })
}

// MarshalStoredJSON is for brokers where a redrive recognises repeats by comparing bytes. A gob will not do there, as its
// bytes depend on what else the process has encoded. JSON also keeps an empty value distinct from nil.
func MarshalStoredJSON[T any](message T) ([]byte, error) {
	body, err := json.Marshal(message)
	return append([]byte{storedVersion}, body...), err
}

// UnmarshalStoredJSON reads what MarshalStoredJSON wrote.
func UnmarshalStoredJSON[T any](value []byte) (T, error) {
	return unmarshal(value, func(body []byte, message *T) error { return json.Unmarshal(body, message) })
}

func unmarshal[T any](value []byte, decode func(body []byte, message *T) error) (message T, _ error) {
	switch {
	case len(value) == 0:
		return message, errors.New("the letter is empty")
	case value[0] != storedVersion:
		return message, fmt.Errorf("the letter has format %d, and this release reads only format %d; redrive it with the release that wrote it", value[0], storedVersion)
	}
	if err := decode(value[1:], &message); err != nil {
		return message, fmt.Errorf("the letter is damaged, or is another broker's: %w", err)
	}
	return message, nil
}
