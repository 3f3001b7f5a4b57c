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
	threadNext, threadInterpreter, threadID, threadFrame uint64
	viaCFrame                                            bool
	cframeCurrent, cframePrevious                        uint64

	// _PyInterpreterFrame. With frameIsEntry, the first frame of each call of the
	// evaluator is flagged. Without, a frame on the C stack precedes it.
	frameCode, framePrevious, frameInstruction, frameOwner, frameIsEntry uint64

	// PyCodeObject
	codeFirstLine, codeFile, codeName, codeLines, codeFirstTraceable, codeInstructions uint64

	asciiText, unicodeText uint64 // the sizes of a string's two headers
}

// layouts is by major and minor version, as they lead PY_VERSION_HEX.
// testdata/layout.c prints a row from a version's headers.
var layouts = map[uint16]layout{
	0x030b: {
		runtimeInterpreters: 40, interpreterNext: 0, interpreterThreads: 16,
		threadNext: 8, threadInterpreter: 16, threadID: 160, threadFrame: 56,
		viaCFrame: true, cframeCurrent: 8, cframePrevious: 16,
		frameCode: 32, framePrevious: 48, frameInstruction: 56, frameOwner: 69, frameIsEntry: 68,
		codeFirstLine: 72, codeFile: 112, codeName: 120, codeLines: 136, codeFirstTraceable: 168, codeInstructions: 184,
		asciiText: 48, unicodeText: 72,
	},
	0x030c: {
		runtimeInterpreters: 40, interpreterNext: 0, interpreterThreads: 72,
		threadNext: 8, threadInterpreter: 16, threadID: 144, threadFrame: 56,
		viaCFrame: true, cframeCurrent: 0, cframePrevious: 8,
		frameCode: 0, framePrevious: 8, frameInstruction: 56, frameOwner: 70,
		codeFirstLine: 68, codeFile: 112, codeName: 120, codeLines: 136, codeFirstTraceable: 176, codeInstructions: 192,
		asciiText: 40, unicodeText: 56,
	},
	0x030d: {
		runtimeInterpreters: 40, interpreterNext: 64, interpreterThreads: 72, published: true,
		threadNext: 8, threadInterpreter: 16, threadID: 160, threadFrame: 72,
		frameCode: 0, framePrevious: 8, frameInstruction: 56, frameOwner: 70,
		codeFirstLine: 68, codeFile: 112, codeName: 120, codeLines: 136, codeFirstTraceable: 184, codeInstructions: 200,
		asciiText: 40, unicodeText: 56,
	},
}

// What all these versions share.
const (
	objectType  = 8  // PyObject
	objectSize  = 16 // PyVarObject, and a string's length
	bytesData   = 32
	stringState = 32

	ownedByGenerator = 1
	ownedByCStack    = 3
)
