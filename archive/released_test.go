package archive_test

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/jobcrash/jobcrash/archive"
)

// numericCores make the writer choose each filter, and refer from one core to another.
func numericCores() [][]byte {
	const size = 64 << 10
	return [][]byte{numbers(0, size), numbers(1, size), numbers(2, size), slices.Concat(noise(1, 48), numbers(1, size))}
}

// The files are what format 1 looks like. They must never be written again.
func TestFormat1Opens(t *testing.T) {
	read := func(name string) *archive.Reader {
		data, err := os.ReadFile("testdata/" + name)
		r, openErr := open(data)
		if err := errors.Join(err, openErr); err != nil {
			t.Fatal(err)
		}
		return r
	}
	if err := readSample(read("format1.zip")); err != nil {
		t.Error(err)
	}
	cores := read("format1-cores.zip")
	for i, want := range numericCores() {
		if got, err := readCore(cores, archive.CoreItem("p", i)); err != nil || !bytes.Equal(got, want) {
			t.Errorf("core %d differs (%v)", i, err)
		}
	}
}
