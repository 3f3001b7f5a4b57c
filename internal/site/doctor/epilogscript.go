package doctor

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/internal/base/lazy"
)

// Bounds on what is taken for an Epilog's scripts.
const (
	maxScripts    = 500
	maxScriptSize = 256 << 10
	maxCallDepth  = 3
)

// call is a line of a script that runs jobcrash's epilog.
type call struct {
	place, program, config string
	setsStatus             bool // its status becomes the script's
}

// scriptSearch looks for calls in scripts, and in those that they name. It runs
// nothing, so it knows of the shell only plain assignments and globs.
type scriptSearch struct {
	seen       map[string]bool
	calls      []call
	unreadable error
}

var (
	assignment = lazy.Regexp(`^(?:export |readonly )?(\w+)=(\S+)$`)
	ownFolder  = lazy.Regexp("\\$\\(dirname \\$\\{?0\\}?\\)|`dirname \\$0`|\\$\\{0%/\\*\\}")
	exitOnFail = lazy.Regexp(`(?m)^(#!\S+|\s*set) -[a-z]*e`)
)

// stat stats path, and remembers if the caller may not.
func (s *scriptSearch) stat(path string) fs.FileInfo {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrPermission) {
		s.unreadable = err
	}
	return info
}

func (s *scriptSearch) read(path string, depth int) {
	if s.seen[path] || len(s.seen) >= maxScripts {
		return
	}
	s.seen[path] = true
	if info := s.stat(path); info == nil || !info.Mode().IsRegular() || info.Size() == 0 || info.Size() > maxScriptSize {
		return
	}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrPermission) {
		s.unreadable = err
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return
	}
	all := statements(path, string(data))
	for i, line := range all {
		words := strings.FieldsFunc(line.text, func(r rune) bool { return strings.ContainsRune(" \t;()|&<>", r) })
		program := slices.IndexFunc(words, func(w string) bool { return strings.EqualFold(strings.Trim(filepath.Base(w), "$"), "jobcrash") })
		if program >= 0 && slices.Contains(words[program:], "epilog") && !slices.Contains([]string{"echo", "logger"}, words[0]) {
			last := i == len(all)-1 || exitOnFail().Match(data)
			// Of a test and a call on one line, the call is the later.
			for j, word := range words[:slices.Index(words, "epilog")] {
				if word == words[program] {
					program = j
				}
			}
			s.calls = append(s.calls, call{
				place: fmt.Sprintf("%s:%d", path, line.number), program: words[program], config: configFlag(words),
				setsStatus: depth == 0 && (slices.Contains(words, "exec") || last && !strings.Contains(line.text, "||") && !strings.HasSuffix(line.text, "exit 0")),
			})
		} else if depth < maxCallDepth {
			s.follow(words, depth+1)
		}
	}
}

// follow reads the scripts among the words of a command.
func (s *scriptSearch) follow(words []string, depth int) {
	sourced := slices.Contains(words, ".") || slices.Contains(words, "source") || slices.Contains(words, "sh") || slices.Contains(words, "bash")
	runsFolder := slices.ContainsFunc(words, func(w string) bool { return filepath.Base(w) == "run-parts" })
	for _, word := range words {
		if !filepath.IsAbs(word) || strings.HasPrefix(word, "/proc/") || strings.HasPrefix(word, "/sys/") {
			continue
		}
		if runsFolder {
			word += "/*"
		}
		s.stat(word)
		for _, path := range glob(word) {
			if sourced || runnable(path) == nil {
				s.read(path, depth)
			}
		}
	}
}

type statement struct {
	number int
	text   string
}

// statements returns a script's lines, joined where they are continued, without
// comments and quotes, and with the variables that it sets filled in.
func statements(path, script string) (all []statement) {
	variables, text := map[string]string{}, ""
	for i, line := range strings.Split(script, "\n") {
		line, _, _ = strings.Cut(" "+strings.ReplaceAll(line, "\t", " "), " #")
		if text += line; strings.HasSuffix(text, `\`) {
			text = strings.TrimSuffix(text, `\`)
			continue
		}
		text = strings.NewReplacer(`"`, "", "'", "").Replace(strings.TrimSpace(text))
		text = os.Expand(ownFolder().ReplaceAllLiteralString(text, filepath.Dir(path)), func(name string) string {
			name, fallback, hasFallback := strings.Cut(name, ":-")
			if value, ok := variables[name]; ok {
				return value
			} else if hasFallback {
				return fallback
			}
			return "$" + name
		})
		if m := assignment().FindStringSubmatch(text); m != nil {
			variables[m[1]] = m[2]
		} else if text != "" {
			all = append(all, statement{i + 1, text})
		}
		text = ""
	}
	return all
}
