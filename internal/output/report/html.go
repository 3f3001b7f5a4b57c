package report

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"sync"
	"time"

	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/analysis/finding"
	"github.com/jobcrash/jobcrash/internal/base/version"
	"github.com/jobcrash/jobcrash/internal/output/render"
	"github.com/jobcrash/jobcrash/internal/output/share"
)

//go:embed page
var files embed.FS

// scripts run in this order, as one.
var scripts = []string{"data.js", "detail.js", "tree.js", "map.js", "timeline.js", "main.js"}

// How much of the output, and how many gaps, a page holds.
const (
	pageOutputs     = 8
	pageOutputLines = 1000
	pageOutputBytes = 64 << 10
	pageGaps        = 200
)

var pageTemplate = sync.OnceValue(func() *template.Template {
	functions := template.FuncMap{"text": render.Line}
	return template.Must(template.New("page.html").Funcs(functions).ParseFS(files, "page/page.html"))
})

// page is what the template is given.
type page struct {
	*analysis.Report
	Title, Version, Duration, Policy string
	Caveat                           string
	RankCount                        int
	AllVariables                     bool
	Findings                         []finding.Finding
	GapLines                         []string
	Outputs                          []output
	MoreGaps, MoreOutputs            int

	Style  template.CSS
	Script template.JS
	Data   *pageData
}

type output struct {
	Path, Text string
	Shown      int
	Size       int64
}

// HTML writes a page that needs no other file and may not use the network. It has
// the variables that a bug report has.
func HTML(w io.Writer, r *analysis.Report) error { return writePage(w, r, false) }

// HTMLWithAllVariables writes a page for the job's owner, with whole environments.
func HTMLWithAllVariables(w io.Writer, r *analysis.Report) error { return writePage(w, r, true) }

func writePage(w io.Writer, r *analysis.Report, allVariables bool) error {
	style, script := concatenate("page.css"), concatenate(scripts...)
	p := page{
		Report: r, Title: render.Title(r.Job), Caveat: render.Caveat(r), Version: version.Version, RankCount: len(subject(r)),
		Duration: r.Job.End.Sub(r.Job.Start).Round(time.Second).String(),
		Policy:   fmt.Sprintf("default-src 'none'; base-uri 'none'; form-action 'none'; style-src %s; script-src %s", digest(style), digest(script)),
		Style:    template.CSS(style), Script: template.JS(script), Data: newPageData(r, allVariables),
		AllVariables: allVariables, Findings: r.Findings,
	}
	if !allVariables {
		p.Findings = publicFindings(r.Findings)
	}
	p.GapLines, p.MoreGaps = first(render.GapLines(r.Gaps), pageGaps)
	texts, more := first(share.Outputs(r), pageOutputs)
	p.MoreOutputs = more
	for _, t := range texts {
		end := share.LastLines(t, pageOutputLines, pageOutputBytes)
		p.Outputs = append(p.Outputs, output{t.Path, share.Printable(end), len(end), t.Size})
	}
	return pageTemplate().Execute(w, p)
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
