package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/output/render"
)

// waitPicture is the wait graph, with a box for each group of ranks that are alike. page/waits.js adds the arrows.
type waitPicture struct {
	Boxes    []waitBox
	Notes    []string
	Presumed bool // some arrow is
}

type waitBox struct {
	Name, Doing, Place, Style string
	Count                     int
	// Process is the index of one of its ranks among the page's processes, or -1.
	Process int
	// WaitsFor has the indexes of other boxes, and Words says the same to a reader who cannot see the arrows.
	WaitsFor, Words string
	Presumed        bool
}

// pictureOf returns nil if there is no graph to show.
func pictureOf(r *analysis.Report) *waitPicture {
	graph := r.Verdict.Waits
	if graph == nil {
		return nil
	}
	p := &waitPicture{Notes: render.WaitNotes(r.Verdict)}
	for _, g := range graph.Groups {
		box := waitBox{
			Name: render.GroupName(g), Doing: g.Doing, Place: g.Place, Style: "elsewhere", Count: len(g.Ranks),
			Process: slices.Index(subject(r), g.First), WaitsFor: strings.Trim(fmt.Sprint(g.WaitsFor), "[]"), Presumed: g.Presumed,
		}
		if g.InCause {
			box.Style = "origin"
		} else if g.Function != "" || g.Waiting {
			box.Style = "in-mpi"
		}
		var awaited []string
		for _, i := range g.WaitsFor {
			awaited = append(awaited, render.GroupName(graph.Groups[i]))
		}
		if awaited != nil {
			box.Words = "waiting for " + strings.Join(awaited, " and ")
		}
		p.Boxes, p.Presumed = append(p.Boxes, box), p.Presumed || g.Presumed
	}
	return p
}
