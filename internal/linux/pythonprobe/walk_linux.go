package pythonprobe

import (
	"slices"

	"github.com/cilium/ebpf/asm"

	"github.com/jobcrash/jobcrash/internal/linux/bpf"
	"github.com/jobcrash/jobcrash/internal/stack/python"
)

// search looks at one more thread state, or starts on the next interpreter's. It returns 0 when
// there are no more, or when it has set the frame of this thread.
func (p *Probe) search() code {
	// A pthread_t is the thread pointer on x86-64, and just below it on arm64.
	const nearby = 4 << 10
	return p.function("search", nil,
		code{get(a, &at.walk.state), asm.JNE.Imm(a, 0, "thread"), get(a, &at.walk.interpreter), asm.JEq.Imm(a, 0, "search no")},
		follow(a, &at.route.InterpreterThreads, asm.DWord), code{set(&at.walk.state, asm.R0)},
		follow(a, &at.route.InterpreterNext, asm.DWord), code{set(&at.walk.interpreter, asm.R0), asm.Ja.Label("search yes")},

		bpf.Label("thread", follow(a, &at.route.ThreadHandle, asm.DWord)),
		code{get(b, &at.walk.threadPointer), asm.Sub.Reg(b, asm.R0), asm.JGT.Imm(b, nearby, "other")},
		follow(a, &at.route.ThreadFrame, asm.DWord),
		code{get(asm.R1, &at.route.CFrameSize), asm.JEq.Imm(asm.R1, 0, "direct"), set(&at.walk.cframe, asm.R0)},
		follow(asm.R0, &at.route.CFrameCurrent, asm.DWord),
		// Until a new thread runs, its state has no frame, and may have the handle of the thread that made it.
		code{set(&at.walk.frame, asm.R0).WithSymbol("direct"), asm.JNE.Imm(asm.R0, 0, "search no")},
		bpf.Label("other", follow(a, &at.route.ThreadNext, asm.DWord)), code{set(&at.walk.state, asm.R0)},
	)
}

// copyStructure copies what is at an address, and has a size that the route gives.
func copyStructure(address asm.Register, size *uint64, failure string) code {
	return slices.Concat(code{asm.Mov.Reg(asm.R2, address), get(asm.R3, size)}, call("piece"), code{asm.JEq.Imm32(asm.R0, 0, failure)})
}

// frame copies one more frame, and returns 0 after the last. A thread has no more C frames than frames, so it copies one of those too.
func (p *Probe) frame() code {
	return p.function("frame", nil,
		code{get(a, &at.walk.cframe), asm.JEq.Imm(a, 0, "own")}, copyStructure(a, &at.route.CFrameSize, "own"),
		follow(a, &at.route.CFramePrevious, asm.DWord), code{set(&at.walk.cframe, asm.R0)},

		code{get(a, &at.walk.frame).WithSymbol("own"), asm.JEq.Imm(a, 0, "frame no")}, copyStructure(a, &at.route.FrameSize, "frame no"),
		follow(a, &at.route.FramePrevious, asm.DWord),
		code{set(&at.walk.frame, asm.R0), get(asm.R0, &at.route.FrameOwner), asm.JEq.Imm(asm.R0, 0, "has code")},
		follow(a, &at.route.FrameOwner, asm.Byte), code{asm.JGE.Imm(asm.R0, python.OwnedByCStack, "frame yes")},
		bpf.Label("has code", follow(a, &at.route.FrameCode, asm.DWord)),
		code{asm.Mov.Reg(asm.R2, asm.R0), asm.And.Imm(asm.R2, ^python.CodeTag)}, call("code"),
	)
}

// leaveIfSeen is for the object at a. Many frames share a file's name, and a recursion shares its code.
func leaveIfSeen(function string) code {
	return slices.Concat(code{asm.Mov.Reg(asm.R2, a)}, call("is_new"), code{asm.JEq.Imm32(asm.R0, 0, function+" no")})
}

func (p *Probe) isNew() code {
	return p.function("is_new", []string{"address"}, code{
		asm.Mov.Reg(b, a), asm.Mul.Imm32(b, 0x61c88647), asm.RSh.Imm32(b, 24), asm.And.Imm(b, int32(len(at.seen)-1)),
		asm.LSh.Imm(b, 3), asm.Add.Reg(shared, b),
		get(asm.R0, &at.seen[0]), asm.JEq.Reg(asm.R0, a, "is_new no"), set(&at.seen[0], a),
	})
}

func (p *Probe) codeObject() code {
	text := func(field *uint64) code {
		return slices.Concat(follow(a, field, asm.DWord), code{asm.Mov.Reg(asm.R2, asm.R0)}, call("text"))
	}
	return p.function("code", []string{"address"},
		leaveIfSeen("code"), copyStructure(a, &at.route.CodeSize, "code no"), text(&at.route.CodeName), text(&at.route.CodeFile),
		follow(a, &at.route.CodeLines, asm.DWord), code{asm.Mov.Reg(a, asm.R0)}, user(a, python.ObjectSize, asm.DWord),
		code{asm.Mov.Reg(asm.R2, a), asm.Mov.Reg(asm.R3, asm.R0), asm.Add.Imm(asm.R3, python.BytesData)}, call("piece"),
	)
}

// text copies a string. It works out the size of the characters in b, and the state's bits are in c.
func (p *Probe) text() code {
	return p.function("text", []string{"address"},
		leaveIfSeen("text"), user(a, python.StringState, asm.Byte), code{asm.Mov.Reg(c, asm.R0)}, user(a, python.ObjectSize, asm.DWord),
		code{
			asm.JLE.Imm(asm.R0, python.MaxText, "short"), asm.Mov.Imm(asm.R0, python.MaxText),
			asm.Mov.Reg(b, c).WithSymbol("short"), asm.RSh.Imm(b, python.StringWidth), asm.And.Imm(b, 7), asm.Mul.Reg(b, asm.R0),
			asm.JSet.Imm(c, 1<<python.StringCompact, "compact"),
			asm.Mov.Reg(asm.R2, a), get(asm.R3, &at.route.UnicodeText), asm.Add.Imm(asm.R3, 8),
		},
		call("piece"), follow(a, &at.route.UnicodeText, asm.DWord),
		code{
			asm.Mov.Reg(a, asm.R0), asm.Mov.Imm(asm.R3, 0), asm.Ja.Label("characters"),
			get(asm.R3, &at.route.ASCIIText).WithSymbol("compact"), asm.JSet.Imm(c, 1<<python.StringASCII, "characters"), get(asm.R3, &at.route.UnicodeText),
			asm.Add.Reg(asm.R3, b).WithSymbol("characters"), asm.Mov.Reg(asm.R2, a),
		},
		call("piece"),
	)
}

// piece adds memory to the copy. It returns 0 if there is no room, or if a page is not resident.
func (p *Probe) piece() code {
	start := offset(&at.copy)
	return p.function("piece", []string{"address", "length"}, code{
		asm.JLE.Imm(b, maxPiece, "fits"), asm.Mov.Imm(b, maxPiece),
		get(c, &at.walk.used).WithSymbol("fits"), asm.JGT.Imm(c, MaxCopy-pieceHeader, "piece no"),
		asm.Mov.Reg(asm.R1, shared), asm.Add.Reg(asm.R1, c),
		asm.StoreMem(asm.R1, start, a, asm.DWord), asm.StoreMem(asm.R1, start+atLength, b, asm.Word),
		asm.Add.Reg(c, b), asm.Add.Imm(c, pieceHeader), asm.JGT.Imm(c, MaxCopy, "piece no"),
		asm.Add.Imm(asm.R1, int32(start)+pieceHeader), asm.Mov.Reg(asm.R2, b), asm.Mov.Reg(asm.R3, a), asm.FnProbeReadUser.Call(),
		asm.JNE.Imm(asm.R0, 0, "piece no"), set(&at.walk.used, c),
	})
}
