package joblog

import (
	"path"
	"strings"

	"github.com/jobcrash/jobcrash/internal/base/signals"
	"github.com/jobcrash/jobcrash/internal/hpc/shell"
)

func init() { register(shellFormats) }

// The shells, and what a script sets up before its program: modules, conda and containers.
var shellFormats = []format{
	{source: "shell", kind: Complaint, match: "{file}: line {line}: {text}", traits: survivable, fix: bashError},
	{source: "shell", kind: Complaint, match: "^{file}: {line}: {*}{: not found|: Permission denied|Syntax error: |: parameter not set|can't cd to |" +
		"cannot open |cannot create |Bad substitution|Illegal option |: Exec format error}", traits: survivable, fix: afterPlace},
	{source: "shell", kind: Complaint, match: "^{file}" + shell.BatchScript + ": {line}: {text}", traits: survivable,
		fix: func(r *report) { r.frame().File += shell.BatchScript; shellError(r) }},
	{source: "shell", kind: Complaint, match: "^{file}:{line}: {*}{command not found: |no such file or directory: |permission denied: |" +
		"parse error near |no matches found: |: parameter not set}", traits: survivable, fix: afterPlace},
	{source: "shell", kind: Complaint, match: "^{word}: {Command not found|Undefined variable|Permission denied|Event not found|Expression Syntax}.$", traits: survivable, fix: shellError},
	{source: "shell", kind: Complaint, match: "^{*}sh: {word}: {command not found|No such file or directory|Permission denied}$", traits: survivable | fallback,
		fix: func(r *report) { _, r.Message, _ = strings.Cut(r.Message, ": "); shellError(r) }},
	{source: "shell", kind: Launch, match: "{: bad interpreter: |/usr/bin/env: }", traits: survivable | fallback},

	{source: "shell", kind: Signal, match: "^{Segmentation fault|Bus error|Illegal instruction|Floating point exception}{ (core dumped)|}$", fix: bareSignal},
	{source: "shell", kind: Signal, match: "^{Aborted (core dumped)|Killed}$", fix: bareSignal},

	{source: "modules", kind: Complaint, match: "Lmod has detected the following error:{text}", traits: survivable, gap: 3, fix: moduleError,
		more: []sequel{
			{match: "^{Please check the spelling|Try: |It is also possible|$ module |Also make sure that all}", fix: func(r *report) { r.said = maxFolds }},
			{match: "^{While processing the following|Executing this command requires|Module fullname|You can correct the situation}", fix: func(r *report) { r.said = maxFolds }},
			{match: "^{*}", fix: sayMore, when: func(r *report) bool { return r.said < maxFolds && strings.Count(r.Message, `"`) < 2 }},
		}},
	{source: "modules", kind: Complaint, match: "Unable to locate a modulefile for '{name}'", traits: survivable},
	{source: "modules", kind: Complaint, match: "{ERROR:150: Module|ERROR:151: Module|cannot be loaded due to }", traits: survivable | fallback},

	{source: "conda", kind: Complaint, traits: survivable | fallback,
		match: "{CondaError: |CommandNotFoundError: |EnvironmentNameNotFound: |EnvironmentLocationNotFound: |Could not find conda environment: }"},

	{source: "container", kind: Launch, match: "^FATAL:   {text}", traits: uncaught},
	{source: "container", kind: Launch, match: "error: pyxis: {failed to import|container start failed|couldn't start container}", traits: fallback},
}

// bashError reads what follows "script: line 12: ", which is also how other programs name a line of their input.
func bashError(r *report) {
	// The process may be the launcher or a wrapper, so its pid is not kept.
	if pid, rest := cutDigits(strings.TrimLeft(r.Message, " ")); pid != "" && strings.HasPrefix(rest, " ") {
		r.Kind, r.Signal, r.traits = Signal, describedSignal(rest[1:]), 0
		if _, command, ok := strings.Cut(strings.Replace(rest, "(core dumped)", " ", 1), "  "); ok {
			r.Name = command
		}
		shellSignal(r)
		return
	}
	script := path.Base(r.frame().File)
	isShell := hasSuffix(script, "sh", "script", ".slurm", ".sbatch", ".job")
	if shellError(r); strings.HasPrefix(r.Message, "`") || hasPrefix(r.Message, "warning: ", "kill: ") ||
		!isShell && r.Kind != Launch && !contains(r.Message, "unbound variable", "syntax error near") {
		r.Kind = ""
	}
}

// afterPlace takes the message of a shell that gives its line as a bare number.
func afterPlace(r *report) {
	_, r.Message, _ = strings.Cut(strings.TrimPrefix(r.Message, r.frame().File+": "), ": ")
	r.frame().File, _, _ = strings.Cut(r.frame().File, ":") // zsh adds the name of a builtin
	shellError(r)
}

// shellError tells a command that could not be run from the shell's other errors.
func shellError(r *report) {
	name, reason, _ := strings.Cut(r.Message, ": ")
	switch lower := strings.ToLower(reason); {
	case hasPrefix(lower, "command not found", "not found", "no such file", "permission denied", "cannot execute", "exec format"):
		r.Kind, r.Name = Launch, name
	case hasPrefix(name, "command not found", "no such file", "permission denied"):
		r.Kind, r.Name = Launch, reason
	case contains(r.Message, "syntax error near", "syntax error: unexpected end", "Syntax error", "unexpected EOF", "parse error", "unbound variable",
		"parameter not set", "Undefined variable", "Expression Syntax"):
		r.traits = uncaught // the shell exits
	}
}

// shellSignal leaves out SIGTERM and the like, with which scripts end their own
// background commands.
func shellSignal(r *report) {
	r.traits |= secondHand
	if taskSignal(r); r.Victim && r.Signal != signals.KILL {
		r.Kind = ""
	}
}

func bareSignal(r *report) {
	r.Signal = describedSignal(r.Message)
	shellSignal(r)
}

func moduleError(r *report) {
	if _, rest, ok := strings.Cut(r.Message, `"`); ok && contains(r.Message, "unknown", "cannot be loaded as requested") {
		r.Name, _, _ = strings.Cut(rest, `"`)
	}
}
