package perf

// FramePointer is x29's DWARF number.
const FramePointer = 29

const (
	firstArgument  = 0
	secondArgument = 1
	syscallPrefix  = "__arm64_sys_"
	// x0 to x30, sp and pc.
	registerMask = 1<<33 - 1
)

// breakpointLength is what the kernel demands of a breakpoint on code.
const breakpointLength = 4

var dwarfNumbers = [...]int{
	0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16,
	17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32,
}
