// Package bpf is what jobcrash's BPF programs share: the offsets of the kernel's fields, and short runs of instructions.
// The programs are assembled as they are loaded, so no compiler is needed.
package bpf
