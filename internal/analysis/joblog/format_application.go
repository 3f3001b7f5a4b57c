package joblog

import "strings"

func init() { register(applicationFormats) }

// Libraries and codes that many sites run.
var applicationFormats = []format{
	// The MPI_Abort with 59 that follows is a consequence.
	{source: "petsc", kind: Signal, match: "[{rank}]PETSC ERROR: Caught signal number {signal} {text}", fix: taskSignal},
	{source: "petsc", kind: RuntimeError, match: "[{rank}]PETSC ERROR: --------------------- Error Message",
		more: []sequel{{match: "PETSC ERROR: {text}", last: true}}, gap: 2},

	{source: "lammps", kind: RuntimeError, match: "ERROR on proc {rank}: {text} ({file}:{line})"},
	{source: "lammps", kind: RuntimeError, match: "^ERROR: {text} ({file}:{line})$", fix: lammpsError},

	{source: "qe", kind: RuntimeError, match: "Error in routine {fn} ({code}):", more: nextLine},

	{source: "gromacs", kind: "", match: "^Source file: {file} (line {line})", gap: 3, more: []sequel{
		{match: "^MPI rank:{_}{rank} (out of"},
		{match: "^{Fatal error|Error in user input|Inconsistency in user input|Assertion failed}:$", fix: func(r *report) { r.Kind = RuntimeError }},
		{match: "^{text}", fix: func(r *report) { r.ended = r.Kind != "" || !strings.HasPrefix(r.Message, "Function:") }},
	}},

	{source: "wrf", kind: RuntimeError, match: "FATAL CALLED FROM FILE:{_}{file} {_}LINE:{_}{line}", more: nextLine},
	{source: "openfoam", kind: RuntimeError, match: "FOAM FATAL {IO |}ERROR", more: nextLine},
	{source: "amrex", kind: RuntimeError, match: "amrex::{Abort|Error}::{rank}::{text} !!!"},
	{source: "charm++", kind: RuntimeError, match: "Processor {#} Exiting: Called CmiAbort", more: []sequel{{match: "Reason: {text}", last: true}}, gap: 1},
}

// nextLine is for messages whose text is on the line after their heading.
var nextLine = []sequel{{match: "^{text}", last: true}}

// lammpsError tells LAMMPS's errors from the many other lines that start so.
func lammpsError(r *report) {
	if file := r.frame().File; !strings.HasSuffix(file, ".cpp") && !strings.HasSuffix(file, ".h") {
		r.Kind = ""
	}
}
