package procstate

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
)

// ErrNoStrings says that stack bytes do not hold the arguments and environment.
var ErrNoStrings = errors.New("the top of the main thread's stack, which holds the arguments and environment, is missing or overwritten")

const (
	auxPageSize = 6
	auxExecName = 31
	auxLimit    = 64 // above every key of the auxiliary vector, and its length
)

// Strings returns the arguments and environment with which a process started,
// from bytes that reach the top of its main thread's stack.
//
// There the kernel leaves argc, the argv and envp pointers, the auxiliary
// vector, and then the strings, the executable's name last. setenv, unsetenv
// and getopt rewrite the pointers but neither their number nor the strings, so
// the pointers are counted, and followed only when the strings were edited.
func Strings(stack Segment) (args, environment []string, err error) {
	skip := min(-stack.Address%8, uint64(len(stack.Data)))
	top := stackTop{stack.Address + skip, stack.Data[skip:]}
	for i := len(top.data)/8 - 2; i >= 0; i-- {
		if top.word(i) != auxExecName || !top.holds(top.word(i+1)) {
			continue
		}
		if argv, envp, ok := top.pointers(i); ok {
			args, environment = top.strings(argv, envp, top.address+uint64(i)*8, top.word(i+1))
			return args, environment, nil
		}
	}
	return nil, nil, ErrNoStrings
}

type stackTop struct {
	address uint64
	data    []byte
}

func (t stackTop) word(i int) uint64 { return binary.LittleEndian.Uint64(t.data[i*8:]) }

func (t stackTop) holds(addr uint64) bool {
	return addr >= t.address && addr-t.address < uint64(len(t.data))
}

func (t stackTop) words(from, to int) []uint64 {
	words := make([]uint64, to-from)
	for i := range words {
		words[i] = t.word(from + i)
	}
	return words
}

// pointers walks down from word aux, a key of the auxiliary vector, to argc.
func (t stackTop) pointers(aux int) (argv, envp []uint64, ok bool) {
	for n := 0; n < auxLimit && aux >= 2 && t.word(aux-2) != 0 && t.word(aux-2) < auxLimit; n++ {
		aux -= 2
		ok = ok || t.word(aux) == auxPageSize
	}
	if !ok || aux < 1 || t.word(aux-1) != 0 {
		return nil, nil, false
	}
	for i := aux - 3; i >= 0; i-- {
		if argc := t.word(i); argc != 0 && argc <= uint64(aux-3-i) {
			end := i + 1 + int(argc)
			return t.words(i+1, end), t.words(end+1, aux-1), t.word(end) == 0
		}
	}
	return nil, nil, false
}

// strings cuts up the text that lies between floor and the executable's name.
func (t stackTop) strings(argv, envp []uint64, floor, name uint64) (args, environment []string) {
	first, end := name, name
	for _, p := range slices.Concat(argv, envp) {
		if p > floor && t.holds(p) {
			first = min(first, p)
			// A dynamic loader run as a command points the name at an argument.
			end = max(end, min(p+uint64(len(t.text(p)))+1, t.address+uint64(len(t.data))))
		}
	}
	split := func(from uint64) []string { return SplitStrings(t.data[from-t.address : end-t.address]) }
	if all := split(first); len(all) == len(argv)+len(envp) {
		return all[:len(argv):len(argv)], all[len(argv):]
	}
	rest, room := first, len(t.data)
	for _, p := range argv {
		if p > floor && t.holds(p) && room > 0 {
			arg := t.text(p)
			args, room = append(args, string(arg)), room-len(arg)
			rest = max(rest, min(p+uint64(len(arg))+1, end))
		}
	}
	return args, slices.DeleteFunc(split(rest), func(s string) bool { return !strings.Contains(s, "=") })
}

func (t stackTop) text(addr uint64) []byte {
	text, _, _ := bytes.Cut(t.data[addr-t.address:], []byte{0})
	return text
}

// SplitStrings splits arguments or an environment as the kernel stores them, each ended by a zero byte.
func SplitStrings(text []byte) []string {
	if len(text) == 0 {
		return nil
	}
	return strings.Split(strings.TrimSuffix(string(text), "\x00"), "\x00")
}
