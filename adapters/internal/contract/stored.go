package contract

import (
	"bytes"
	"os"
	"reflect"
	"strings"
	"testing"
)

// StoredFormat checks that a message comes back whole from its letter, as written now and as in
// testdata/letter-1.bin, and that other values are refused. That file must never be written again.
func StoredFormat[T any](t *testing.T, message T, encode func(T) ([]byte, error), decode func([]byte) (T, error)) {
	t.Helper()
	fresh, err := encode(message)
	if err != nil {
		t.Fatal(err)
	}
	released, err := os.ReadFile("testdata/letter-1.bin")
	if err != nil {
		t.Fatal(err)
	}
	for _, value := range [][]byte{fresh, released} {
		if got, err := decode(value); err != nil || !reflect.DeepEqual(got, message) {
			t.Errorf("got %+v and %v, want %+v", got, err, message)
		}
	}
	for want, value := range map[string][]byte{"empty": nil, "damaged": fresh[:len(fresh)-1], "format 2": bytes.Replace(fresh, []byte{1}, []byte{2}, 1)} {
		if _, err := decode(value); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
