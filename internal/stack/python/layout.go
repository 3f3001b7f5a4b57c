package python

// layout says where a version of CPython keeps what is read of it, in bytes from
// the start of each structure. It holds for every 64-bit build that has a GIL.
type layout struct {
	runtimeInterpreters                 uint64 // _PyRuntimeState
	interpreterNext, interpreterThreads uint64 // PyInterpreterState
	// published means that the three above may differ between builds, and say
	// where in _PyRuntime the build gives its own.
	published bool

	// PyThreadState. threadFrame leads to a _PyCFrame if viaCFrame, else to a frame.
	// threadHandle is the pthread_t. Before 3.11 there is no threadID, the kernel's number.
	threadNext, threadInterpreter, threadHandle, threadID, threadFrame uint64
	viaCFrame                                                          bool
	cframeCurrent, cframePrevious                                      uint64

	// _PyInterpreterFrame. With frameIsEntry, the first frame of each call of the
	// evaluator is flagged. Without, a frame on the C stack precedes it. Before 3.11 a frame
	// is a PyFrameObject, which has no owner and a call of the evaluator to itself.
	frameCode, framePrevious, frameInstruction, frameOwner, frameIsEntry uint64
	// indexUnit is set if frameInstruction is an index and no pointer. It is the bytes that one step stands for.
	indexUnit int64

	// PyCodeObject
	codeFirstLine, codeFile, codeName, codeLines, codeFirstTraceable, codeInstructions uint64

	findLine func(table []byte, firstLine int, offset int64) (line int, within bool)

	asciiText, unicodeText uint64 // the sizes of a string's two headers
}

// layouts is by major and minor version, as they lead PY_VERSION_HEX.
// testdata/layout.c prints a row from a version's headers.
var layouts = map[uint16]layout{
	0x0309: {
		runtimeInterpreters: 32, interpreterNext: 0, interpreterThreads: 8,
		threadNext: 8, threadInterpreter: 16, threadHandle: 176, threadFrame: 24,
		frameCode: 32, framePrevious: 24, frameInstruction: 104, indexUnit: 1,
		codeFirstLine: 40, codeFile: 104, codeName: 112, codeLines: 120,
		findLine: findInSteps, asciiText: 48, unicodeText: 72,
	},
	0x030a: {
		runtimeInterpreters: 32, interpreterNext: 0, interpreterThreads: 8,
		threadNext: 8, threadInterpreter: 16, threadHandle: 176, threadFrame: 24,
		frameCode: 32, framePrevious: 24, frameInstruction: 96, indexUnit: instructionSize,
		codeFirstLine: 40, codeFile: 104, codeName: 112, codeLines: 120,
		findLine: findInRanges, asciiText: 48, unicodeText: 72,
	},
	0x030b: {
		runtimeInterpreters: 40, interpreterNext: 0, interpreterThreads: 16,
		threadNext: 8, threadInterpreter: 16, threadHandle: 152, threadID: 160, threadFrame: 56,
		viaCFrame: true, cframeCurrent: 8, cframePrevious: 16,
		frameCode: 32, framePrevious: 48, frameInstruction: 56, frameOwner: 69, frameIsEntry: 68,
		codeFirstLine: 72, codeFile: 112, codeName: 120, codeLines: 136, codeFirstTraceable: 168, codeInstructions: 184,
		findLine: findInLocations, asciiText: 48, unicodeText: 72,
	},
	0x030c: {
		runtimeInterpreters: 40, interpreterNext: 0, interpreterThreads: 72,
		threadNext: 8, threadInterpreter: 16, threadHandle: 136, threadID: 144, threadFrame: 56,
		viaCFrame: true, cframeCurrent: 0, cframePrevious: 8,
		frameCode: 0, framePrevious: 8, frameInstruction: 56, frameOwner: 70,
		codeFirstLine: 68, codeFile: 112, codeName: 120, codeLines: 136, codeFirstTraceable: 176, codeInstructions: 192,
		findLine: findInLocations, asciiText: 40, unicodeText: 56,
	},
	0x030d: {
		runtimeInterpreters: 40, interpreterNext: 64, interpreterThreads: 72, published: true,
		threadNext: 8, threadInterpreter: 16, threadHandle: 152, threadID: 160, threadFrame: 72,
		frameCode: 0, framePrevious: 8, frameInstruction: 56, frameOwner: 70,
		codeFirstLine: 68, codeFile: 112, codeName: 120, codeLines: 136, codeFirstTraceable: 184, codeInstructions: 200,
		findLine: findInLocations, asciiText: 40, unicodeText: 56,
	},
	0x030e: {
		runtimeInterpreters: 40, interpreterNext: 64, interpreterThreads: 72, published: true,
		threadNext: 8, threadInterpreter: 16, threadHandle: 152, threadID: 160, threadFrame: 72,
		frameCode: 0, framePrevious: 8, frameInstruction: 56, frameOwner: 74,
		codeFirstLine: 68, codeFile: 112, codeName: 120, codeLines: 136, codeFirstTraceable: 192, codeInstructions: 208,
		findLine: findInLocations, asciiText: 40, unicodeText: 56,
	},
}

// These are how much of each structure is read.
func (l *layout) threadSize() uint64 { return max(l.threadHandle, l.threadID) + 8 }
func (l *layout) frameSize() uint64  { return max(l.frameInstruction+4, l.frameOwner+1) }
func (l *layout) codeSize() uint64   { return max(l.codeLines+8, l.codeFirstTraceable+4) }

// What all these versions share.
const (
	objectType  = 8  // PyObject
	ObjectSize  = 16 // PyVarObject, and a string's length
	BytesData   = 32
	StringState = 32
	// The bits of a string's state. Three from StringWidth up are the bytes of a character.
	StringWidth, StringCompact, StringASCII = 2, 5, 6

	ownedByGenerator = 1
	OwnedByCStack    = 3 // and any higher owner
	// CodeTag is set in a frame's reference to its code if 3.14 does not count that reference.
	CodeTag = 1
)
