package dataflow

import (
	"encoding/binary"
	"encoding/hex"
	"strings"
	"testing"
)

// flat is a module of one function, which lies at flatStart.
type flat []byte

const flatStart = 0x1000

func (c flat) Range(address uint64) (start, end uint64, ok bool) {
	return flatStart, flatStart + uint64(len(c)), address-flatStart < uint64(len(c))
}

func (c flat) Depth(address uint64) (int64, bool) { return 0, address == flatStart }
func (c flat) Fixed(address uint64) bool          { return address%16 == 0 }
func (c flat) Returns(t Target) Return            { return Return(t.Address % 16 / 7) }

func (c flat) Read(address uint64, n int) []byte {
	rest := c[min(address-flatStart, uint64(len(c))):]
	return rest[:min(n, len(rest))]
}

func fromHex(t testing.TB, text string) []byte {
	code, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return code
}

func FuzzFollow(f *testing.F) {
	for _, seed := range []string{
		"53 89fb 4883ec10 89742408 8d7b01 e8f0ffffff 4883c410 5b c3",                     // a call
		"55 4889e5 4883e4e0 4829fc 4889e7 ffcb 75f9 6a01 ff5040 c9 c3",                   // a loop around a moved stack
		"488d1509000000 486304ba 4801d0 ffe0 f0ffffff f7ffffff",                          // a switch
		"f30f1efa c5f877 c5fd7f4424e0 62f17c48114424ff c4e261f7c8 f348ab 894d08 0f05 c3", // vectors and strings
	} {
		f.Add(fromHex(f, seed), uint16(13))
	}
	f.Fuzz(func(t *testing.T, code []byte, at uint16) {
		module, goal := flat(code), flatStart+uint64(at)
		ThroughStub(module, CallBefore(module, goal))
		JumpAt(module, goal)
		function, err := Decode(module, flatStart)
		if err != nil {
			return
		}
		summary, err := function.At(goal)
		if err != nil {
			return
		}
		frame := Frame{Summary: summary, EntrySP: 0x7000, KeepsCopies: true}
		chain := NewChain([]Frame{{}, frame, {Summary: summary, Guessed: true}, frame}, func(address uint64, size int) Number {
			var word [8]byte
			copy(word[:], module.Read(flatStart+address%64, size))
			return NewNumber(binary.LittleEndian.Uint64(word[:]), size)
		})
		for n := range Arguments {
			if got := chain.Argument(0, n); got.Disputed && got.size > 0 {
				t.Errorf("argument %d is disputed and yet known", n)
			}
		}
	})
}
