package writeprobe

import (
	"runtime"
	"slices"

	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"

	"github.com/jobcrash/jobcrash/internal/linux/bpf"
)

// The program's variables. Only R6 to R9 and the stack survive a call.
const (
	context = asm.R6
	inode   = asm.R7 // and later the record
	record  = asm.R7
	table   = asm.R8 // of the writer's open files, and later the length to copy
	length  = asm.R8
	source  = asm.R9 // the descriptor, and later the address to copy from

	word, stream, descriptor, buffer, count, pieceBase, pieceLength, gate, piece = -8, -16, -24, -32, -40, -56, -48, -64, -72
)

const (
	// maxPieces is how many of the pieces of a writev are copied. The loader's errors have ten.
	maxPieces  = 16
	nullDevice = 1<<20 | 3
	inactive   = -int32(unix.EOPNOTSUPP) // from sending to a gate
)

// savedArguments are the offsets of a call's first three arguments among the saved registers.
var savedArguments = map[string][3]int16{"amd64": {112, 104, 96}, "arm64": {0, 8, 16}}[runtime.GOARCH]

type code = asm.Instructions

// program copies a write if it is output. That is so if it goes to a task's own
// output or to the writer's standard error, which leaves out a pipeline's data.
// A task's output that is a regular file is read later, so of that it copies only standard error, to tell whose it is.
func (p *Probe) program(call string, kprobe bool) code {
	if call == "exit_group" {
		return p.exitProgram()
	}
	copyAll := p.send(buffer, count)
	if call == "writev" {
		copyAll = p.sendPieces()
	}
	return slices.Concat(
		code{asm.Mov.Reg(context, asm.R1)},
		argument(0, kprobe),
		code{
			asm.Mov.Reg32(source, asm.R0),
			asm.StoreMem(asm.RFP, descriptor, source, asm.DWord),
			asm.JLT.Imm(source, declaration, "standard"),
			asm.Sub.Imm(source, declaration),
			asm.JEq.Imm(source, 0, "end").WithSymbol("standard"),
			asm.JGT.Imm(source, 2, "end"),
		},
		p.leaveIfForeign(), bpf.Label("admitted", p.identifyStream()), p.leaveIfNoOutput(),
		bpf.Label("copy", argument(1, kprobe)), code{asm.StoreMem(asm.RFP, buffer, asm.R0, asm.DWord)},
		argument(2, kprobe), code{asm.StoreMem(asm.RFP, count, asm.R0, asm.DWord)},
		p.startRecord(), copyAll, end(),
	)
}

// exitProgram copies the arguments of a process as it exits. A short command is gone before /proc can
// be read, and a sample of its stack ends at the first untouched page, which often lies below them.
func (p *Probe) exitProgram() code {
	return slices.Concat(
		code{
			asm.Mov.Reg(context, asm.R1), asm.Mov.Imm(asm.R0, 0), asm.StoreMem(asm.RFP, stream, asm.R0, asm.DWord),
			asm.Mov.Imm(asm.R0, arguments), asm.StoreMem(asm.RFP, descriptor, asm.R0, asm.DWord),
		},
		p.leaveIfForeign(), code{asm.FnGetCurrentTask.Call().WithSymbol("admitted")},
		load(asm.R0, p.memory, asm.DWord), code{asm.Mov.Reg(table, asm.R0)},
		load(table, p.argsStart, asm.DWord), code{asm.StoreMem(asm.RFP, buffer, asm.R0, asm.DWord), asm.Mov.Reg(source, asm.R0)},
		load(table, p.argsEnd, asm.DWord),
		code{asm.Sub.Reg(asm.R0, source), asm.JGT.Imm(asm.R0, maxArguments, "end"), asm.StoreMem(asm.RFP, count, asm.R0, asm.DWord)},
		p.startRecord(), p.send(buffer, count), end(),
	)
}

// startRecord sets record, and the fields of its header that are known before the copy.
func (p *Probe) startRecord() code {
	return slices.Concat(code{asm.StoreImm(asm.RFP, word, 0, asm.Word)}, bpf.LookUp(p.scratch.FD(), word), code{
		asm.JEq.Imm(asm.R0, 0, "end"),
		asm.Mov.Reg(record, asm.R0),
		asm.LoadMem(asm.R0, asm.RFP, stream, asm.DWord), asm.StoreMem(record, atStream, asm.R0, asm.DWord),
		asm.LoadMem(asm.R0, asm.RFP, descriptor, asm.DWord), asm.StoreMem(record, atDescriptor, asm.R0, asm.Word),
	})
}

// end returns 1. With 0, other users of the tracepoint would not see the call.
func end() code { return code{asm.Mov.Imm(asm.R0, 1).WithSymbol("end"), asm.Return()} }

// load reads the kernel's memory into R0. It gives 0 where that fails.
func load(base asm.Register, offset int32, size asm.Size) code {
	return bpf.Load(asm.FnProbeReadKernel, base, offset, size, word)
}

// argument puts an argument of the call in R0. The function under a kprobe gets only a pointer to the registers.
func argument(n int, kprobe bool) code {
	if !kprobe {
		return code{asm.LoadMem(asm.R0, context, int16(16+8*n), asm.DWord)}
	}
	return append(code{asm.LoadMem(asm.R0, context, savedArguments[0], asm.DWord)}, load(asm.R0, int32(savedArguments[n]), asm.DWord)...)
}

// output sends the R5 bytes at R4 to this CPU's event in a map.
func output(events int) code { return bpf.Output(context, events) }

// leaveIfForeign lets root's errors pass, since slurmstepd writes why it ends a step to a task's own output.
func (p *Probe) leaveIfForeign() code {
	return slices.Concat(bpf.OnStack(asm.R4, descriptor), code{asm.Mov.Imm(asm.R5, 0)}, output(p.gates.FD()), code{
		asm.JEq.Imm32(asm.R0, -int32(unix.ENOENT), "end"), // the job does not have this CPU
		asm.StoreMem(asm.RFP, gate, asm.R0, asm.DWord),
		asm.JNE.Imm32(asm.R0, inactive, "admitted"),
		asm.LoadMem(asm.R0, asm.RFP, descriptor, asm.DWord), asm.JNE.Imm(asm.R0, 2, "end"),
		asm.FnGetCurrentUidGid.Call(), asm.JNE.Imm32(asm.R0, 0, "end"),
	})
}

// identifyStream sets table, inode and stream, which is the inode's number with its type in the top four bits.
func (p *Probe) identifyStream() code {
	return slices.Concat(
		code{asm.FnGetCurrentTask.Call()},
		load(asm.R0, p.files, asm.DWord), load(asm.R0, p.table, asm.DWord), load(asm.R0, p.open, asm.DWord),
		code{asm.Mov.Reg(table, asm.R0), asm.LSh.Imm(source, 3), asm.Add.Reg(asm.R0, source)},
		load(asm.R0, 0, asm.DWord), load(asm.R0, p.inode, asm.DWord),
		code{asm.JEq.Imm(asm.R0, 0, "end"), asm.Mov.Reg(inode, asm.R0)},
		load(inode, p.mode, asm.Half), code{asm.RSh.Imm(asm.R0, 12), asm.Mov.Reg(source, asm.R0)},
		load(inode, p.number, asm.DWord),
		code{asm.Mov.Reg(asm.R1, source), asm.LSh.Imm(asm.R1, 60), asm.Xor.Reg(asm.R0, asm.R1), asm.StoreMem(asm.RFP, stream, asm.R0, asm.DWord)},
	)
}

// leaveIfNoOutput finds the inode's type in source. It also takes note of a declaration.
func (p *Probe) leaveIfNoOutput() code {
	return slices.Concat(
		code{asm.JNE.Imm(source, unix.S_IFCHR>>12, "kept")},
		load(inode, p.device, asm.Word), code{asm.JEq.Imm(asm.R0, nullDevice, "end")},
		code{asm.LoadMem(asm.R0, asm.RFP, descriptor, asm.DWord).WithSymbol("kept"), asm.JLT.Imm(asm.R0, declaration, "written")},
		bpf.OnStack(asm.R2, stream), bpf.OnStack(asm.R3, stream),
		code{asm.LoadMapPtr(asm.R1, p.declared.FD()), asm.Mov.Imm(asm.R4, 0), asm.FnMapUpdateElem.Call()},
		bpf.Label("written", bpf.LookUp(p.declared.FD(), stream)),
		code{
			asm.JEq.Imm(asm.R0, 0, "undeclared"), asm.JNE.Imm(source, unix.S_IFREG>>12, "copy"),
			asm.LoadMem(asm.R0, asm.RFP, descriptor, asm.DWord), asm.JNE.Imm(asm.R0, 2, "end"),
			asm.Mov.Imm(asm.R0, filedErrors), asm.StoreMem(asm.RFP, descriptor, asm.R0, asm.DWord), asm.Ja.Label("copy"),
		},
		code{asm.LoadMem(asm.R0, asm.RFP, gate, asm.DWord).WithSymbol("undeclared"), asm.JEq.Imm32(asm.R0, inactive, "end")},
		load(table, 2*8, asm.DWord), load(asm.R0, p.inode, asm.DWord),
		code{asm.JNE.Reg(asm.R0, inode, "end")},
	)
}

// send sends the end of the bytes that two variables describe. A page that is not resident cannot be read.
func (p *Probe) send(address, size int16) code {
	return slices.Concat(code{
		asm.LoadMem(source, asm.RFP, address, asm.DWord),
		asm.LoadMem(length, asm.RFP, size, asm.DWord),
		asm.StoreMem(record, atCount, length, asm.Word),
		asm.JLE.Imm(length, MaxCopy, "fits"),
		asm.Add.Reg(source, length), asm.Sub.Imm(source, MaxCopy), asm.Mov.Imm(length, MaxCopy),
		asm.Mov.Reg(asm.R1, record).WithSymbol("fits"), asm.Add.Imm(asm.R1, headerSize),
		asm.Mov.Reg(asm.R2, length), asm.Mov.Reg(asm.R3, source), asm.FnProbeReadUser.Call(),
		asm.JEq.Imm(asm.R0, 0, "read"),
		asm.Mov.Imm(length, 0),
		asm.StoreMem(record, atCopied, length, asm.Word).WithSymbol("read"),
		asm.Mov.Reg(asm.R4, record), asm.Mov.Reg(asm.R5, length), asm.Add.Imm(asm.R5, headerSize),
	}, output(p.rings.FD()))
}

// sendPieces sends each piece of a writev. The verifier can tell that the loop ends only by its constant bound.
func (p *Probe) sendPieces() code {
	return slices.Concat(
		code{
			asm.Mov.Imm(asm.R3, 0),
			asm.LoadMem(asm.R0, asm.RFP, count, asm.DWord).WithSymbol("piece"), asm.JLE.Reg(asm.R0, asm.R3, "end"),
			asm.StoreMem(asm.RFP, piece, asm.R3, asm.DWord),
			asm.LSh.Imm(asm.R3, 4), asm.LoadMem(asm.R0, asm.RFP, buffer, asm.DWord), asm.Add.Reg(asm.R3, asm.R0),
		},
		bpf.OnStack(asm.R1, pieceBase), code{asm.Mov.Imm(asm.R2, 16), asm.FnProbeReadUser.Call()},
		p.send(pieceBase, pieceLength),
		code{asm.LoadMem(asm.R3, asm.RFP, piece, asm.DWord), asm.Add.Imm(asm.R3, 1), asm.JLT.Imm(asm.R3, maxPieces, "piece")},
	)
}
