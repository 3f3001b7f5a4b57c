package dataflow

import (
	"errors"
	"testing"
)

func TestLengths(t *testing.T) {
	for name, text := range map[string]string{
		"endbr64": "f30f1efa", "cldemote": "410f1c4740", "vzeroupper": "c5f877", "shlx": "c4e261f7c8", "rorx": "c4e37bf0c705",
		"vpshufd": "c5f970c0e0", "vmovups to the stack": "62f17c481144240a", "vmovsd of a constant": "c5fb100510203040",
	} {
		code := fromHex(t, text)
		if in, ok := decode(append(code, 0x90, 0x90, 0x90, 0x90), 0); !ok || int(in.length) != len(code) {
			t.Errorf("%s has %d bytes, not %d", name, len(code), in.length)
		}
	}
}

// Each function ends in a call, while rbx holds 7 and all of memory holds 9.
func TestFirstArgument(t *testing.T) {
	const unknown = -1
	for _, c := range []struct {
		name, code string
		want       int64
	}{
		{"a copy", "89fb", 7},
		{"a sum", "89fb ffc7", 8},
		{"a copy on both paths", "85f6 7402 f7df 89fb", 7},
		{"a copy on one path", "85f6 7402 89fb", unknown},
		{"a copy whose second byte changes", "89fb b701", unknown},
		{"a copy that BMI overwrites", "89fb c4e261f7d9", unknown},
		{"a copy that cpuid overwrites", "89fb 0fa2", unknown},
		{"the value before a loop's last step", "89fb f7df 75fc", unknown},
		{"a spill", "4883ec18 897c2408 8b442408", 9},
		{"a spill under a vector", "4883ec28 897c2418 8b442418 c5fd7f0424", unknown},
		{"a constant that a callee may have changed", "4883ec18 c744240805000000 488d7c2404 ffd0 8b7c2408 8906", unknown},
		{"a constant below what a callee can reach", "4883ec18 c744240409000000 488d7c2408 ffd0 8b7c2404", 9},
		{"a variable", "8b3b", 9},
		{"a variable that may have been written since", "8b3b 8906", unknown},
		{"code that no jump leads to", "bf05000000 eb05 bf06000000", unknown},
	} {
		code := flat(fromHex(t, c.code+"ffd0"))
		f, err := Decode(code, flatStart)
		if err != nil {
			t.Fatal(c.name, err)
		}
		site, _ := f.CallSite(flatStart + uint64(len(code)))
		caller := Frame{EntrySP: 0x7000}
		caller.Registers.Set(dwarfNumbers[rbx], 7)
		if caller.Summary, err = f.At(site); err != nil {
			t.Fatal(c.name, err)
		}
		chain := NewChain([]Frame{{}, caller}, holdsNine)
		if got, ok := chain.Argument(0, 0).Get(4); ok != (c.want != unknown) || ok && int64(got) != c.want {
			t.Errorf("%s: got %d (known: %v), want %d", c.name, got, ok, c.want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]error{"50 ffe0": ErrUnknownJump, "90 06": ErrUndecodable, "eb01 b801000000": ErrUndecodable} {
		if _, err := Decode(flat(fromHex(t, text)), flatStart); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", text, err, want)
		}
	}
	if _, err := Decode(make(flat, maxCodeBytes+1), flatStart); !errors.Is(err, ErrTooLarge) {
		t.Errorf("a huge function: %v", err)
	}
}

// The caller passes rbx and 5 through a pointer. The callee keeps its two arguments in rbx and rbp.
func TestGuessedCaller(t *testing.T) {
	frame := func(text string, inRBX, inRBP uint64) Frame {
		code := flat(fromHex(t, text))
		f, err := Decode(code, flatStart)
		if err != nil {
			t.Fatal(err)
		}
		frame := Frame{Guessed: true}
		frame.Registers.Set(dwarfNumbers[rbx], inRBX)
		frame.Registers.Set(dwarfNumbers[rbp], inRBP)
		if frame.Summary, err = f.At(flatStart + uint64(len(code)) - 2); err != nil {
			t.Fatal(err)
		}
		return frame
	}
	const pointer = 0x55550000
	for _, c := range []struct {
		passed, kept, second uint64
		believed             bool
	}{{pointer, pointer, 5, true}, {pointer, pointer, 6, false}, {pointer, pointer + 8, 5, false}, {1, 1, 5, false}} {
		callee := frame("4889fb 89f5 ffd0", c.kept, c.second)
		caller := frame("4889df be05000000 ba2a000000 ffd0", c.passed, 0)
		if third, ok := NewChain([]Frame{callee, caller}, func(uint64, int) Number { return Number{} }).Argument(0, 2).Get(4); ok != c.believed || ok && third != 42 {
			t.Errorf("%+v: the third argument is %d (known: %v)", c, third, ok)
		}
	}
}

// The function spills its first argument above a variable whose address it passes on, and reads it back between two calls.
func TestSpill(t *testing.T) {
	code := flat(fromHex(t, "4883ec18 897c2408 4889e7 ffd0 8b442408 ffd0"))
	f, err := Decode(code, flatStart)
	if err != nil {
		t.Fatal(err)
	}
	summary, err := f.At(flatStart + uint64(len(code)) - 2)
	if err != nil {
		t.Fatal(err)
	}
	for _, trusted := range []bool{true, false} {
		n := NewChain([]Frame{{Summary: summary, EntrySP: 0x7000, KeepsSpills: trusted}}, holdsNine).Argument(0, 0)
		if got, ok := n.Get(4); ok != trusted || ok && (got != 9 || !n.Reread) {
			t.Errorf("with KeepsSpills %v, got %+v", trusted, n)
		}
	}
}

func holdsNine(_ uint64, size int) Number { return Number{bits: 9, size: uint8(size), Reread: true} }
