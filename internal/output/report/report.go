// Package report writes what is sent on about a failed job: a bug report in
// Markdown, or a page to explore. The job's text stays text in both.
package report

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
	"github.com/jobcrash/jobcrash/internal/analysis/finding"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/output/share"
)

// Format writes a report.
type Format func(io.Writer, *analysis.Report) error

// Extras are what a report holds only if its owner asks.
type Extras struct{ AllVariables, Arguments bool }

// Choose returns the format of that name or, without one, the one that suits a file.
func Choose(name, file string, with Extras) (Format, error) {
	extension := strings.ToLower(filepath.Ext(file))
	switch isPage := name == "html" || name == "" && (extension == ".html" || extension == ".htm"); {
	case isPage && with.Arguments:
		return nil, errors.New("--arguments is for a bug report in Markdown, and not for a page")
	case isPage && with.AllVariables:
		return HTMLWithAllVariables, nil
	case isPage:
		return HTML, nil
	case name != "md" && name != "":
		return nil, fmt.Errorf("no format %q; use md or html", name)
	case with.AllVariables:
		return nil, errors.New("--all-variables is for a page; add --format html, or use 'jobcrash env'")
	case with.Arguments:
		return MarkdownWithArguments, nil
	}
	return Markdown, nil
}

// subject returns the ranks that a report is about: the launch that failed, or else all.
func subject(r *analysis.Report) []*launch.Rank {
	if l := r.Verdict.Launch; l != nil {
		return l.Ranks
	}
	return r.Ranks
}

// publicFindings is for env-skew, whose lines start with the name of any variable
// and go on to quote it.
func publicFindings(findings []finding.Finding) []finding.Finding {
	public := func(line string) string {
		if name, _, _ := strings.Cut(line, " "); !share.Variable(name) {
			return name + " is not the same everywhere; its values are left out"
		}
		return line
	}
	findings = slices.Clone(findings)
	for i, f := range findings {
		if f.ID != "env-skew" {
			continue
		}
		findings[i].Message, findings[i].Evidence = public(f.Message), nil
		for _, line := range f.Evidence {
			findings[i].Evidence = append(findings[i].Evidence, public(line))
		}
		findings[i].Evidence = slices.Compact(findings[i].Evidence)
	}
	return findings
}

// source returns a frame's file and line, or "".
func source(f backtrace.Frame) string {
	if f.File == "" {
		return ""
	}
	return f.Place()
}

// address returns what addr2line takes, or "".
func address(f backtrace.Frame) string {
	if f.Module == "" || f.Offset == "" {
		return f.Module + f.Offset
	}
	return f.Module + "+" + f.Offset
}
