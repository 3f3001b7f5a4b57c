package perf

// FramePointer is rbp's DWARF number.
const FramePointer = 6

const (
	firstArgument  = 5
	secondArgument = 4
	syscallPrefix  = "__x64_sys_"
	// ax, bx, cx, dx, si, di, bp, sp, ip, and r8 to r15.
	registerMask = 0xff01ff
)

// breakpointLength is what the kernel demands of a breakpoint on code.
const breakpointLength = 8

var dwarfNumbers = [...]int{0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15}
