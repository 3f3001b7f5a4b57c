package render

import (
	"cmp"
	"math"
	"slices"

	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/analysis/witness"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/base/phrase"
)

// Element is what a summary needs of an array's failed element.
type Element struct {
	Listed
	index    int
	requeued bool  // by Slurm, as its latest failed attempt ended
	whole    bool  // none of its bulk is absent
	err      error // why it could not be read
}

// NewElement keeps a few hundred bytes of a report, however many ranks it has.
func NewElement(name string, index, attempts int, r *analysis.Report) Element {
	e := Element{Listed: NewListed(r, attempts), index: index, whole: len(r.Evidence.Absent()) == 0}
	e.requeued = slices.ContainsFunc(r.Facts, func(f *witness.Fact) bool { return f.Type == witness.Requeued })
	e.Alias, e.MissingNodes, e.Verdict.Ranks, e.Verdict.Absent, e.Verdict.Message = name, nil, nil, nil, ""
	return e
}

// UnreadableElement stands for an element of which only the failure is known.
func UnreadableElement(index int, err error) Element { return Element{index: index, err: err} }

// ArraySummary is an array's failed elements by cause, and the JSON of show for an array.
type ArraySummary struct {
	Schema     int          `json:"schema"`
	Array      Array        `json:"array"`
	Groups     []Cause      `json:"groups"`
	Unreadable []Unreadable `json:"unreadable"`
}

// Array identifies an array, and lists elements by their indexes.
type Array struct {
	ID      uint32 `json:"id"`
	Cluster string `json:"cluster"`
	User    string `json:"user"`
	UID     uint32 `json:"uid"`
	Name    string `json:"name"`
	Failed  []int  `json:"failed"`
	// Rerun is Failed as sbatch's --array takes it.
	Rerun    string `json:"rerun"`
	Repeated []int  `json:"repeated"` // failed more than once
	Requeued []int  `json:"requeued"`
	Earlier  []int  `json:"earlier"` // failed in an array that had the id before
}

// Cause is the elements that failed with one signature. Its summary is that of Example.
type Cause struct {
	*Group
	Kind    string `json:"kind"`
	Indexes []int  `json:"indexes"`
	Ranges  string `json:"ranges"`
	Example string `json:"example"`

	provisional []int
}

// Unreadable is an element whose evidence could not be read.
type Unreadable struct {
	Index int    `json:"index"`
	Error string `json:"error"`
}

// SummarizeArray takes elements in the order of their indexes.
func SummarizeArray(id uint32, elements []Element, earlier []int) *ArraySummary {
	s := &ArraySummary{Schema: analysis.Schema, Groups: []Cause{}, Unreadable: []Unreadable{}, Array: Array{
		ID: id, Failed: indexes(elements, func(Element) bool { return true }), Earlier: append([]int{}, earlier...),
		Repeated: indexes(elements, func(e Element) bool { return e.Attempt > 1 }),
		Requeued: indexes(elements, func(e Element) bool { return e.requeued }),
	}}
	s.Array.Rerun = phrase.Ranges(s.Array.Failed, math.MaxInt)
	var read []Element
	for _, e := range elements {
		if e.err != nil {
			s.Unreadable = append(s.Unreadable, Unreadable{e.index, e.err.Error()})
			continue
		}
		s.Array.Cluster, s.Array.UID = e.Cluster, e.UID
		s.Array.User, s.Array.Name, read = cmp.Or(s.Array.User, e.User), cmp.Or(s.Array.Name, e.Name), append(read, e)
	}
	for _, same := range lists.GroupBy(read, func(e Element) string { return e.Verdict.Signature }) {
		s.Groups = append(s.Groups, newCause(same))
	}
	slices.SortStableFunc(s.Groups, func(a, b Cause) int { return cmp.Compare(b.Count, a.Count) })
	return s
}

func newCause(same []Element) Cause {
	latestFirst := lists.Map(same, func(e Element) Listed { return e.Listed })
	slices.SortStableFunc(latestFirst, func(a, b Listed) int { return b.End.Compare(a.End) })
	// A site keeps the cores of only a few elements, and one of those shows the most.
	example := same[max(0, slices.IndexFunc(same, func(e Element) bool { return e.whole && !e.Verdict.Provisional }))]
	c := Cause{
		Group: GroupBySignature(latestFirst)[0], Kind: example.Verdict.Kind, Example: example.Alias,
		Indexes:     indexes(same, func(Element) bool { return true }),
		provisional: indexes(same, func(e Element) bool { return e.Verdict.Provisional }),
	}
	c.Summary, c.Ranges = example.Verdict.Summary, phrase.Ranges(c.Indexes, math.MaxInt)
	return c
}

func indexes(elements []Element, match func(Element) bool) []int {
	return append([]int{}, lists.Map(lists.Where(elements, match), func(e Element) int { return e.index })...)
}
