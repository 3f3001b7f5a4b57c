// Package writeprobe is a BPF program that copies what a cgroup's processes print, and their
// arguments as they exit, into perf rings. It runs as a write begins, and can neither change nor hold up the write.
package writeprobe

import "encoding/binary"

const (
	// declaration is added to descriptor 1 or 2 in a write that says "this is a task's own output".
	// No descriptor can be so high, so the write fails. The plugin's task.c has the same number.
	declaration = 0x6a630000

	// These stand for a descriptor in a record of standard error that goes to a task's output file, and in one of arguments.
	filedErrors, arguments = 3, 4
	maxArguments           = 4 << 10

	// MaxCopy is how much of the end of one write is copied.
	MaxCopy = 16 << 10

	// What the program sends: a header with these fields, and then the bytes.
	atStream, atDescriptor, atCount, atCopied, headerSize = 0, 8, 12, 16, 24
)

// Write is one call of write, or one piece of a writev.
type Write struct {
	Stream     uint64 // tells one pipe, terminal or file from another
	Descriptor int
	Declares   bool // nothing was written: a task has named its own output
	Filed      bool // it is standard error, and goes to a task's output file
	Arguments  bool // nothing was written: Data is the arguments of a process that exits
	Missed     int  // bytes ahead of Data that were not copied
	Data       []byte
}

// Parse decodes the raw data of a sample. The result points into it.
func Parse(raw []byte) (w Write, ok bool) {
	if len(raw) < headerSize {
		return w, false
	}
	field := func(at int) int { return int(binary.LittleEndian.Uint32(raw[at:])) }
	copied := field(atCopied)
	if copied > len(raw)-headerSize {
		return w, false
	}
	return Write{
		Stream: binary.LittleEndian.Uint64(raw[atStream:]), Descriptor: field(atDescriptor) &^ declaration,
		Filed: field(atDescriptor) == filedErrors, Arguments: field(atDescriptor) == arguments,
		Declares: field(atDescriptor) > declaration, Missed: field(atCount) - copied, Data: raw[headerSize:][:copied],
	}, true
}
