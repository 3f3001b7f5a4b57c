package report

import (
	"fmt"
	"strings"

	"github.com/jobcrash/jobcrash/internal/output/render"
)

// lineBytes is the most that is shown of a name or a message.
const lineBytes = 500

// section is a part of a Markdown document that takes no more than its room.
// The job's text enters it only as code, where a tracker finds no markup, link
// or mention.
type section struct {
	text strings.Builder
	room int
	cut  int // lines that did not fit
}

// add writes a line of Markdown, if it and all before it fit.
func (s *section) add(format string, args ...any) {
	if line := fmt.Sprintf(format, args...) + "\n"; s.cut == 0 && s.text.Len()+len(line) <= s.room {
		s.text.WriteString(line)
	} else {
		s.cut++
	}
}

// fact writes an item of a list, unless its value is unknown.
func (s *section) fact(name, value string) {
	if strings.TrimSpace(value) != "" {
		s.add("- %s: %s", name, code(value))
	}
}

// block writes as many printable lines as fit, as a code block.
func (s *section) block(lines []string) {
	body, ticks, kept := "", 3, 0
	for _, line := range lines {
		longer := max(ticks, longestTicks(line)+1)
		if s.cut > 0 || s.text.Len()+len(body)+len(line)+2*longer+len("\ntext\n\n\n") > s.room {
			break
		}
		body, ticks, kept = body+line+"\n", longer, kept+1
	}
	if kept > 0 {
		fence := strings.Repeat("`", ticks)
		s.text.WriteString("\n" + fence + "text\n" + body + fence + "\n")
	}
	s.cut += len(lines) - kept
}

// code returns the job's text as a code span.
func code(text string) string {
	if text = clip(text, lineBytes); text == "" {
		return "(none)"
	}
	ticks := strings.Repeat("`", longestTicks(text)+1)
	if len(ticks) > 1 {
		text = " " + text + " "
	}
	return ticks + text + ticks
}

func longestTicks(text string) (longest int) {
	run := 0
	for i := range len(text) {
		if run++; text[i] != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	return longest
}

// clip makes the job's text one printable line of about that many bytes at most.
func clip(text string, most int) string {
	if line := render.Line(text[:min(len(text), most+4)]); len(line) > most {
		return strings.ToValidUTF8(line[:most], "") + "[cut]"
	}
	return render.Line(text)
}
