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
	"github.com/jobcrash/jobcrash/internal/base/phrase"
	"github.com/jobcrash/jobcrash/internal/output/share"
)

// Format writes a report.
type Format func(io.Writer, *analysis.Report) error

// Choose returns the format of that name or, without one, the one that suits a file.
func Choose(name, file string, allVariables bool) (Format, error) {
	extension := strings.ToLower(filepath.Ext(file))
	switch isPage := name == "html" || name == "" && (extension == ".html" || extension == ".htm"); {
	case isPage && allVariables:
		return HTMLWithAllVariables, nil
	case isPage:
		return HTML, nil
	case name != "md" && name != "":
		return nil, fmt.Errorf("no format %q; use md or html", name)
	case allVariables:
		return nil, errors.New("--all-variables is for a page; add --format html, or use 'jobcrash env'")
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
			return name + " differs between ranks; its values are left out"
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

// groupBy returns the items that have the same key together, in the order first met.
func groupBy[T any, K comparable](items []T, key func(T) K) (groups [][]T) {
	index := map[K]int{}
	for _, item := range items {
		k := key(item)
		i, ok := index[k]
		if !ok {
			i = len(groups)
			index[k], groups = i, append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}

// gapLines says each thing once, with the hosts that it is true of.
func gapLines(gaps []analysis.Gap) (lines []string) {
	for _, same := range groupBy(gaps, func(g analysis.Gap) [2]string { return [2]string{g.Message, g.Setting} }) {
		var hosts []string
		for _, g := range same {
			hosts = append(hosts, g.Host)
		}
		line := same[0].Message
		if same[0].Setting != "" {
			line += " (see " + same[0].Setting + ")"
		}
		if where := phrase.FewOf(hosts); where != "" {
			line = where + ": " + line
		}
		lines = append(lines, line)
	}
	return lines
}

// frameName also tells the frames that are no ordinary call.
func frameName(f backtrace.Frame) string {
	if f.Trampoline {
		return "<signal handler called>"
	} else if f.Inlined {
		return f.Name() + " [inlined]"
	}
	return f.Name()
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
