package unwind

import (
	"golang.org/x/arch/x86/x86asm"

	"github.com/jobcrash/jobcrash/internal/base/signals"
	"github.com/jobcrash/jobcrash/internal/stack/procstate"
	"github.com/jobcrash/jobcrash/internal/stack/symbols/cursor"
)

var amd64 = cpu{
	preserved: []int{3, 6, 7, 12, 13, 14, 15},
	pc:        procstate.AMD64.PC(), sp: procstate.AMD64.SP(), fp: 6, link: -1,
	sigreturn:       []byte{0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05}, // mov $15,%rax; syscall
	savedSP:         amd64Registers + 15*8,
	callTarget:      amd64CallTarget,
	isSignalFrame:   amd64IsSignalFrame,
	readSignalFrame: amd64ReadSignalFrame,
}

// Offsets in the kernel's signal frame, from the ucontext at which sp points
// once the handler has returned.
const (
	amd64Registers = 40
	amd64Segments  = 184
	amd64FPState   = 224
	amd64Siginfo   = 304
)

// amd64Saved has the DWARF numbers of the registers in a sigcontext.
var amd64Saved = []int{8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16}

// Exception vectors.
const (
	trapDivide     = 0
	trapOpcode     = 6
	trapStack      = 12
	trapProtection = 13
	trapPage       = 14
	trapX87        = 16
	trapAlignment  = 17
	trapSIMD       = 19
)

func amd64CallTarget(w *walker, returnAddress uint64) (uint64, bool) {
	c := cursor.New(w.code(returnAddress-5, 5))
	direct := c.U8() == 0xe8
	return returnAddress + uint64(c.Int(4)), direct
}

func amd64IsSignalFrame(w *walker, sp uint64) bool {
	const userCodeSegment = 0x33
	segments, _ := w.word(sp + amd64Segments)
	state, _ := w.word(sp + amd64FPState)
	return uint16(segments) == userCodeSegment && state-(sp+amd64Siginfo) < 512
}

// amd64Trap is what a sigcontext says about why the thread entered the kernel.
// The vector and address are those of its latest fault, however long ago.
type amd64Trap struct{ pc, flags, code, vector, address uint64 }

func amd64ReadSignalFrame(w *walker, sp uint64) (registers procstate.Registers, fault *procstate.Signal, ok bool) {
	data := w.read(sp, amd64Siginfo+procstate.SiginfoSize)
	if data == nil {
		return registers, nil, false
	}
	c := cursor.New(data[amd64Registers:])
	for _, n := range amd64Saved {
		registers.Set(n, c.U64())
	}
	t := amd64Trap{flags: c.U64()}
	c.Skip(8)
	t.code, t.vector = c.U64(), c.U64()
	c.Skip(8)
	t.address = c.U64()
	t.pc, _ = registers.Get(w.pc)

	// The syscall instruction copies pc to rcx and the flags to r11, and a
	// call that is to be restarted backs up over it. After a null call, an rcx
	// of 0 says nothing.
	rcx, _ := registers.Get(2)
	r11, _ := registers.Get(11)
	if t.pc != 0 && r11 == t.flags && (rcx == t.pc || rcx == t.pc+2) {
		return registers, nil, true
	}
	return registers, t.fault(w, data[amd64Siginfo:]), true
}

// fault believes the siginfo only if the trap agrees with it: without
// SA_SIGINFO the kernel leaves whatever was on the stack.
func (t amd64Trap) fault(w *walker, siginfo []byte) *procstate.Signal {
	guess, ok := t.signal(w)
	if !ok {
		return nil
	}
	info, valid := procstate.ParseSiginfo(siginfo)
	sameKind := info.Number == guess.Number || t.vector == trapPage && (info.Number == signals.BUS || info.Number == signals.SEGV)
	if valid && info.IsFault() && sameKind && info.Address == guess.Address {
		return &info
	}
	// The CPU sets this flag for a fault and seldom otherwise. Emulators do not.
	const resumeFlag = 1 << 16
	if w.delivered(guess.Number) || t.flags&resumeFlag != 0 && (t.vector != trapDivide || divides(w.code(t.pc, 15))) {
		return &guess
	}
	return nil
}

// divides is needed because vector 0 also means that there never was a fault.
func divides(code []byte) bool {
	instruction, err := x86asm.Decode(code, 64)
	return err == nil && (instruction.Op == x86asm.DIV || instruction.Op == x86asm.IDIV)
}

// signal returns what the kernel sends for the trap, as far as the trap decides it.
func (t amd64Trap) signal(w *walker) (procstate.Signal, bool) {
	switch t.vector {
	case trapPage:
		const pagePresent = 1
		return w.accessFault(t.address, t.code&pagePresent != 0), true
	case trapProtection:
		return procstate.Signal{Number: signals.SEGV, Code: procstate.CodeKernel}, true
	case trapStack:
		return procstate.Signal{Number: signals.BUS, Code: procstate.CodeKernel}, true
	case trapAlignment:
		return faultAt(signals.BUS, codeMisaligned, 0), true
	case trapOpcode:
		return faultAt(signals.ILL, codeIllegalOperand, t.pc), true
	case trapDivide:
		return faultAt(signals.FPE, codeIntegerDivide, t.pc), true
	case trapX87, trapSIMD:
		return faultAt(signals.FPE, codeFloatUnknown, t.pc), true
	}
	return procstate.Signal{}, false
}
