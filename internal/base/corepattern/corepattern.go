// Package corepattern interprets values of kernel.core_pattern: where they send
// cores, what the kernel makes of their specifiers, and which files they name. It is
// linked into slurmstepd.
package corepattern

import (
	"path"
	"slices"
	"strings"
)

// Kind is where a pattern sends cores.
type Kind int

// The kinds of pattern.
const (
	File Kind = iota
	Jobcrash
	Systemd
	Other // a pipe or socket whose cores cannot be collected
)

// KindOf also recognises a handler behind a wrapper such as env.
func KindOf(pattern string) Kind {
	command, isPipe := strings.CutPrefix(pattern, "|")
	if !isPipe && !strings.HasPrefix(pattern, "@") {
		return File
	}
	words := strings.Fields(command)
	for i, word := range words {
		switch name := path.Base(word); {
		case name == "systemd-coredump":
			return Systemd
		case name == "jobcrash" && slices.Contains(words[i:], "core"):
			return Jobcrash
		}
	}
	return Other
}

// Expand replaces each specifier by its value, and drops those that have none.
// As in the kernel, a value can neither add a directory nor lead out of one.
func Expand(pattern string, values map[byte]string) string {
	var out strings.Builder
	for i := 0; i < len(pattern); i++ {
		if pattern[i] != '%' {
			out.WriteByte(pattern[i])
		} else if i++; i < len(pattern) && pattern[i] == '%' {
			out.WriteByte('%')
		} else if i < len(pattern) {
			value, known := values[pattern[i]]
			if known && (value == "" || value == "." || value == "..") {
				value = "!" + strings.TrimPrefix(value, ".")
			}
			out.WriteString(strings.ReplaceAll(value, "/", "!"))
		}
	}
	return out.String()
}

// Has reports whether pattern uses a specifier.
func Has(pattern string, specifier byte) bool {
	return Expand(pattern, map[byte]string{specifier: "x"}) != Expand(pattern, nil)
}
