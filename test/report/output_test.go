package report_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/test/madeup"
)

func chatter(lines int) string {
	var text strings.Builder
	for i := range lines {
		fmt.Fprintf(&text, "step %d of the solver\n", i)
	}
	return text.String()
}

func traceback(frames int) string {
	return "Traceback (most recent call last):\n  File \"/work/app.py\", line 9, in <module>\n" +
		strings.Repeat("  File \"/work/app.py\", line 7, in load\n    raise ValueError(\"no mesh\")\n", frames) +
		"\x1b[1;35mValueError\x1b[0m: no mesh\n"
}

// outputs returns the page of a script that failed with these files.
func outputs(t *testing.T, texts ...archive.Text) string {
	return write(t, madeup.Job{ID: 1, Nodes: 1}, func(p *archive.Part) {
		p.Job.Status, p.Texts = 1<<8, texts
		for i := range texts {
			texts[i].Kind, texts[i].Path = archive.TextOutput, fmt.Sprint("/work/out.", i)
			texts[i].Size += int64(len(texts[i].Head) + len(texts[i].Tail))
		}
	})
}

func TestOutputOpensAtTheVerdictsLines(t *testing.T) {
	const assertion = "tide: tide.c:55: fill: Assertion `cells > 0' failed."
	crash := madeup.Except(map[int]madeup.Rank{1: {Stack: "raise abort __assert_fail fill:55 main:9", Status: 6}})
	job := madeup.Job{ID: 1, Nodes: 1, PerNode: 4, Rank: crash, Output: chatter(50) + assertion + "\n" + chatter(3000)}
	onBothScreens(t, write(t, job, unchanged), func(p *page) {
		p.texts("mark", assertion)
		p.shows("#output", "step 49 ", "(lines left out)", "step 2999 ", "!step 1500 ")
		// The panel of the chosen rank stays beside the tree, and off the output.
		p.eval("scrollTo(0, document.body.scrollHeight)")
		p.inView("mark")
		p.inView("#output pre")
	})
}

func TestOutputOfADeepTraceback(t *testing.T) {
	text := archive.Text{Size: 1 << 30, Head: []byte(chatter(20)), Tail: []byte(chatter(20) + traceback(30))}
	onBothScreens(t, outputs(t, text), func(p *page) {
		p.texts("mark.cause", "ValueError: no mesh")
		p.texts("pre .hint", "(lines left out)")
		p.is(all("mark")+".length", "33")
		p.scrollTo("#output")
		p.inView("mark.cause")
	})
}

func TestSeveralOutputs(t *testing.T) {
	texts := make([]archive.Text, 12)
	for i := range texts {
		texts[i].Head = []byte(chatter(100) + "the end\n")
	}
	texts[10].Head = []byte(strings.Repeat("50%|#####     |\r", 1000) + "\n" + traceback(1))
	onBothScreens(t, outputs(t, texts...), func(p *page) {
		p.shows("h1", "ValueError")
		p.shows("#output details[open]", "/work/out.10", "[cut]")
		p.shows("#output", "/work/out.6", "and 4 more")
		p.scrollTo("#output")
		p.inView("mark.cause")
		p.click("#output details:not([open]) summary")
		p.until(`document.querySelectorAll("pre")[1].scrollTop > 0`)
	})
}
