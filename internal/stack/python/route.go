package python

import (
	"cmp"

	"github.com/jobcrash/jobcrash/internal/stack/symbols"
)

// Route leads from the runtime to all that Read needs of one thread. It is for a
// program that copies that memory without understanding it. The fields are those of layout.
type Route struct {
	Interpreters                            uint64 // the address of the head of their list
	InterpreterNext, InterpreterThreads     uint64
	ThreadNext, ThreadHandle, ThreadFrame   uint64
	CFrameSize                              uint64 // 0 if a thread's state leads straight to its frame
	CFrameCurrent, CFramePrevious           uint64
	FrameSize, FrameCode, FramePrevious     uint64
	FrameOwner                              uint64 // 0 if frames have none
	CodeSize, CodeName, CodeFile, CodeLines uint64
	ASCIIText, UnicodeText                  uint64
}

// FindRoute reads only files. It also returns the path of the module that holds the runtime.
func FindRoute(space *symbols.Space) (route Route, holder string, err error) {
	in, err := find(space.Modules())
	if in == nil || in.runtime == 0 {
		return route, "", cmp.Or(err, ErrNoFile)
	}
	// A program's copy of the runtime is empty in its file.
	r := newReader(initialData{in.module}, *in)
	r.runtime, _ = address("_PyRuntime", in.module)
	if !r.readPublished() {
		return route, "", ErrNoFile
	}
	route = Route{
		Interpreters: in.runtime + r.runtimeInterpreters, InterpreterNext: r.interpreterNext, InterpreterThreads: r.interpreterThreads,
		ThreadNext: r.threadNext, ThreadHandle: r.threadHandle, ThreadFrame: r.threadFrame,
		CFrameCurrent: r.cframeCurrent, CFramePrevious: r.cframePrevious,
		FrameSize: r.frameSize(), FrameCode: r.frameCode, FramePrevious: r.framePrevious, FrameOwner: r.frameOwner,
		CodeSize: r.codeSize(), CodeName: r.codeName, CodeFile: r.codeFile, CodeLines: r.codeLines,
		ASCIIText: r.asciiText, UnicodeText: r.unicodeText,
	}
	if r.viaCFrame {
		route.CFrameSize = r.cframePrevious + 8
	}
	return route, in.holder.Path, nil
}

// initialData is memory as a module's file gives it.
type initialData struct{ symbols.Loaded }

func (d initialData) ReadMemory(address uint64, p []byte) int {
	return copy(p, d.ReadData(address-d.Bias, len(p)))
}
