package debugger

import (
	"bytes"
	"path/filepath"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/base/phrase"
	"github.com/jobcrash/jobcrash/internal/output/extract"
)

// How much Python is quoted.
const (
	pythonFrames = 8
	lineBytes    = 200
)

// introduceSources also quotes the rank's Python frames, of which gdb knows nothing.
func (s *Session) introduceSources(dir string, files []archive.SourceFile) {
	if len(files) == 0 {
		return
	}
	s.Warn("the archive's source files are in %s until gdb ends", filepath.Join(dir, extract.SourceTree))
	if changed := lists.Where(files, func(f archive.SourceFile) bool { return f.Changed }); changed != nil {
		s.Warn("changed after the job ran, so lines may not match: %s", phrase.FewOf(lists.Map(changed, func(f archive.SourceFile) string { return f.Path })))
	}
	frames := lists.Where(s.Rank.Stack.Frames, func(f backtrace.Frame) bool { return f.Python })
	for _, frame := range frames[:min(len(frames), pythonFrames)] {
		file := lists.Find(files, func(f archive.SourceFile) bool { return f.Path == frame.Path })
		if code := line(file.Content, frame.Line); code != "" {
			s.Warn("Python: %s: %.*s", frame, lineBytes, code)
		}
	}
}

// line returns the nth line of a text, counted from 1, or "".
func line(text []byte, n int) string {
	for l := range bytes.Lines(text) {
		if n--; n == 0 {
			return strings.TrimSpace(string(l))
		}
	}
	return ""
}
