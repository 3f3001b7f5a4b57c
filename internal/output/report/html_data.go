package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/output/render"
	"github.com/jobcrash/jobcrash/internal/output/share"
)

// pageData is what the page's scripts draw; page/data.js gives the type of each
// row. All that ranks may share is kept once, and referred to by index.
type pageData struct {
	Texts        []string `json:"texts"`
	Frames       [][]int  `json:"frames"`
	Stacks       [][]int  `json:"stacks"`
	Environments [][]int  `json:"environments"`
	Modules      [][]int  `json:"modules"`
	Processes    [][]any  `json:"processes"`
	Folded       [][]int  `json:"folded"`
	Full         [][]int  `json:"full"`
	Missing      []int    `json:"missing"`
	Mark         string   `json:"mark"`
	Noun         string   `json:"noun"`
	MPI          bool     `json:"mpi"`
	Hang         bool     `json:"hang"`

	textIndex    map[string]int
	frameIndex   map[backtrace.Frame]int
	stackIndex   map[string]int
	envIndex     map[string]int
	moduleIndex  map[string]int
	knownModules map[base]int
	knownStacks  map[*backtrace.Stack]int
	knownBases   map[base]int
	bases        *archive.Builder // nodes' environments, as differences from each other
	start        time.Time

	allVariables bool
	public       share.Variables
}

// base is an environment or a set of modules, as a part numbers it.
type base struct {
	part  *archive.Part
	index int
}

func newPageData(r *analysis.Report, allVariables bool) *pageData {
	d := &pageData{
		Texts: []string{}, Frames: [][]int{}, Stacks: [][]int{}, Environments: [][]int{}, Processes: [][]any{}, Missing: []int{},
		Modules: [][]int{}, moduleIndex: map[string]int{}, knownModules: map[base]int{},
		textIndex: map[string]int{}, frameIndex: map[backtrace.Frame]int{}, stackIndex: map[string]int{}, envIndex: map[string]int{},
		knownStacks: map[*backtrace.Stack]int{}, knownBases: map[base]int{}, bases: archive.NewBuilder(new(archive.Part)),
		start: r.Job.Start, Mark: r.Verdict.Signal, allVariables: allVariables, public: share.Variables{},
		Noun: r.Noun(), MPI: usesMPI(r), Hang: r.Verdict.Hang,
	}
	ranks := subject(r)
	position := make(map[*launch.Rank]int, len(ranks))
	for i, k := range ranks {
		position[k] = i
		d.addProcess(rankProcess(k, r.Verdict.Hang))
	}
	for _, l := range launchersOf(r) {
		d.addProcess(launcherProcess(l, r.Verdict.Hang))
	}
	for _, host := range r.Job.MissingNodes {
		d.Missing = append(d.Missing, d.text(host))
	}
	d.Folded = d.tree([][]int{}, launch.Tree(ranks, false), 0, position)
	d.Full = d.tree([][]int{}, launch.Tree(ranks, true), 0, position)
	return d
}

// intern returns the place of key's row in a table, adding the row if it is new.
func intern[K comparable, V any](table *[]V, index map[K]int, key K, row func() V) int {
	i, ok := index[key]
	if !ok {
		value := row()
		i = len(*table)
		index[key], *table = i, append(*table, value)
	}
	return i
}

func (d *pageData) text(text string) int {
	return intern(&d.Texts, d.textIndex, text, func() string { return render.Line(text) })
}

func (d *pageData) frame(f backtrace.Frame) int {
	return intern(&d.Frames, d.frameIndex, f, func() []int {
		return []int{d.text(f.Label()), d.text(source(f)), d.text(address(f)), d.text(f.BuildID), int(f.Layer), f.Skipped}
	})
}

func (d *pageData) stack(s *backtrace.Stack) int {
	i, ok := d.knownStacks[s]
	if !ok {
		row := []int{0}
		if s.Truncated {
			row[0] = 1
		}
		for _, f := range s.Frames {
			row = append(row, d.frame(f))
		}
		i = intern(&d.Stacks, d.stackIndex, fmt.Sprint(row), func() []int { return row })
		d.knownStacks[s] = i
	}
	return i
}

func (d *pageData) shows(variable string) bool { return d.allVariables || d.public.Public(variable) }

// layer adds an environment as its changes to another, or to none.
func (d *pageData) layer(parent int, set, unset []string) int {
	row := []int{parent}
	for _, v := range set {
		if name, value, _ := strings.Cut(v, "="); d.shows(name) {
			row = append(row, d.text(name), d.text(value))
		}
	}
	for _, name := range unset {
		if d.shows(name) {
			row = append(row, d.text(name), archive.None)
		}
	}
	return intern(&d.Environments, d.envIndex, fmt.Sprint(row), func() []int { return row })
}

func (d *pageData) environment(p *archive.Part, e *archive.Env) int {
	if e == nil {
		return archive.None
	}
	parent, ok := d.knownBases[base{p, e.Base}]
	if !ok {
		parent = archive.None
		if p == d.bases.Part {
			parent = d.layer(archive.None, p.Environments[e.Base], nil)
		} else if common := d.bases.AddEnv(p.Environments[e.Base]); common != nil {
			parent = d.environment(d.bases.Part, common)
		}
		d.knownBases[base{p, e.Base}] = parent
	}
	return d.layer(parent, e.Set, e.Unset)
}

// tree appends the calls made from b in preorder, since a deep stack would nest
// further than a JSON parser goes.
func (d *pageData) tree(rows [][]int, b *launch.Branch, depth int, position map[*launch.Rank]int) [][]int {
	for _, child := range b.Children {
		row := []int{depth, d.frame(child.Frame), child.Repeats}
		for _, k := range child.Ended {
			row = append(row, position[k])
		}
		slices.Sort(row[3:])
		rows = d.tree(append(rows, row), child, depth+1, position)
	}
	return rows
}
