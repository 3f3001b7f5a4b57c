package bpf

import (
	"slices"

	"github.com/cilium/ebpf/asm"
)

// Label names the first instruction, for jumps.
func Label(name string, code asm.Instructions) asm.Instructions {
	code[0] = code[0].WithSymbol(name)
	return code
}

// OnStack points a register at a variable.
func OnStack(r asm.Register, variable int16) asm.Instructions {
	return asm.Instructions{asm.Mov.Reg(r, asm.RFP), asm.Add.Imm(r, int32(variable))}
}

// Load reads the kernel's or the process's memory into R0, through a variable. It gives 0 where that fails.
func Load(read asm.BuiltinFunc, base asm.Register, offset int32, size asm.Size, variable int16) asm.Instructions {
	return slices.Concat(asm.Instructions{asm.Mov.Reg(asm.R3, base), asm.Add.Imm(asm.R3, offset)}, OnStack(asm.R1, variable), asm.Instructions{
		asm.Mov.Imm(asm.R2, int32(size.Sizeof())), read.Call(), asm.LoadMem(asm.R0, asm.RFP, variable, size),
	})
}

// LookUp points R0 at the value of the key that is in a variable, or sets it to 0.
func LookUp(inMap int, key int16) asm.Instructions {
	return append(OnStack(asm.R2, key), asm.LoadMapPtr(asm.R1, inMap), asm.FnMapLookupElem.Call())
}

// Output sends the R5 bytes at R4 to this CPU's event in a map.
func Output(context asm.Register, events int) asm.Instructions {
	const currentCPU = -1 // in 32 bits
	return asm.Instructions{asm.Mov.Reg(asm.R1, context), asm.LoadMapPtr(asm.R2, events), asm.Mov.Imm32(asm.R3, currentCPU), asm.FnPerfEventOutput.Call()}
}
