package coretest

import (
	"bytes"
	"debug/elf"
	"math/rand/v2"
	"testing"
)

// SectionBytes returns the part of an ELF file's contents that a section
// takes, so that a test can damage it.
func SectionBytes(t testing.TB, contents []byte, name string) []byte {
	t.Helper()
	f, err := elf.NewFile(bytes.NewReader(contents))
	if err != nil {
		t.Fatal(err)
	}
	if s := f.Section(name); s != nil {
		return contents[s.Offset:][:s.FileSize]
	}
	t.Fatalf("the file has no section %s", name)
	return nil
}

// Corrupt changes a few bytes of data, often to the values that end a loop or
// blow up a length, and returns a function that changes them back.
func Corrupt(random *rand.Rand, data []byte) (restore func()) {
	original := bytes.Clone(data)
	for range 1 + random.IntN(3) {
		values := []byte{0, 0x7f, 0x80, 0xff, byte(random.Uint32()), byte(random.Uint32())}
		at, value := random.IntN(len(data)), values[random.IntN(len(values))]
		for i := at; i < len(data) && i < at+1<<random.IntN(4); i++ {
			data[i] = value
		}
	}
	return func() { copy(data, original) }
}
