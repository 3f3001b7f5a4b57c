package report

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/analysis/finding"
	"github.com/jobcrash/jobcrash/internal/base/lazy"
	"github.com/jobcrash/jobcrash/internal/base/version"
	"github.com/jobcrash/jobcrash/internal/output/render"
)

//go:embed page
var files embed.FS

// scripts run in this order, as one.
var scripts = []string{"data.js", "detail.js", "search.js", "tree.js", "map.js", "timeline.js", "output.js", "waits.js", "main.js"}

// pageGaps is how many gaps a page holds.
const pageGaps = 200

var pageTemplate = sync.OnceValue(func() *template.Template {
	functions := template.FuncMap{"text": render.Line}
	return template.Must(template.New("page.html").Funcs(functions).ParseFS(files, "page/*.html"))
})

// page is what the template is given.
type page struct {
	*analysis.Report
	Title, Version, Duration, Policy string
	Headline, Caveat, Message        string
	Next                             render.Suggestion
	Layout                           layout
	Waits                            *waitPicture
	AllVariables                     bool
	Findings                         []finding.Finding
	GapLines                         []string
	Outputs                          []output
	MoreGaps, MoreOutputs            int

	Style  template.CSS
	Script template.JS
	Data   *pageData
}

// HTML writes a page that needs no other file and may not use the network. It has
// the variables that a bug report has.
func HTML(w io.Writer, r *analysis.Report) error { return writePage(w, r, false) }

// HTMLWithAllVariables writes a page for the job's owner, with whole environments.
func HTMLWithAllVariables(w io.Writer, r *analysis.Report) error { return writePage(w, r, true) }

func writePage(w io.Writer, r *analysis.Report, allVariables bool) error {
	style, script := concatenate("page.css"), concatenate(scripts...)
	p := page{
		Report: r, Title: render.Title(r.Job), Caveat: render.Caveat(r), Version: version.Version,
		Headline: headline(r.Verdict.WithoutArguments()), Next: render.Next(r),
		Duration: r.Job.End.Sub(r.Job.Start).Round(time.Second).String(),
		Policy:   fmt.Sprintf("default-src 'none'; base-uri 'none'; form-action 'none'; style-src %s; script-src %s", digest(style), digest(script)),
		Style:    template.CSS(style), Script: template.JS(script), Data: newPageData(r, allVariables),
		AllVariables: allVariables, Findings: r.Findings, Waits: pictureOf(r),
	}
	if !allVariables {
		p.Findings = publicFindings(r.Findings)
	}
	p.GapLines, p.MoreGaps = first(render.GapLines(r.Gaps), pageGaps)
	p.Outputs, p.MoreOutputs = outputsOf(r)
	p.Layout = layoutOf(r, p.Outputs)
	if !strings.Contains(r.Verdict.Summary, opening(r.Verdict.Message)) {
		p.Message = r.Verdict.Message
	}
	return pageTemplate().Execute(w, p)
}

var ordinaryWord = lazy.Regexp(`^(a|all|an|it|its|line|no|node|process|ranks?|step|tasks?|the) `)

// headline gives a summary a capital, unless it starts with a name of the job's.
func headline(summary string) string {
	if ordinaryWord().MatchString(summary) {
		return strings.ToUpper(summary[:1]) + summary[1:]
	}
	return summary
}

// first returns the first n items, and how many more there are.
func first[T any](items []T, n int) ([]T, int) {
	return items[:min(len(items), n)], max(0, len(items)-n)
}

func concatenate(names ...string) (all string) {
	for _, name := range names {
		text, _ := files.ReadFile("page/" + name) // it is embedded
		all += string(text)
	}
	return all
}

// digest names an inline script or style in a Content-Security-Policy.
func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
