package finding

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/analysis/verdict"
	"github.com/jobcrash/jobcrash/internal/analysis/witness"
	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/base/phrase"
)

// Job is what a finding is drawn from.
type Job struct {
	Verdict  verdict.Verdict
	Facts    witness.Facts
	Nodes    []*launch.Node
	Launches []*launch.Launch
}

// said returns the first message of a kind, in the output or else in a side log,
// that holds one of the phrases, if any are given.
func (j *Job) said(kind joblog.Kind, phrases ...string) *joblog.Event {
	for _, f := range j.Facts {
		if f.Type == witness.Message && f.Said.Kind == kind && (phrases == nil || holds(f.Said.Message, phrases...)) {
			return &f.Said
		}
	}
	return nil
}

// told returns the first message of any kind that holds one of the phrases. The verdict's own comes first.
func (j *Job) told(phrases ...string) *joblog.Event {
	if e := j.blamed(phrases...); e != nil {
		return e
	}
	for _, f := range j.Facts {
		if f.Type == witness.Message && holds(f.Said.Message, phrases...) {
			return &f.Said
		}
	}
	return nil
}

// blamed returns a line that the verdict rests on and that holds one of the phrases, or nil.
// A program that looks for something and does without it prints the same words.
func (j *Job) blamed(phrases ...string) *joblog.Event {
	for _, e := range append([]joblog.Event{j.Verdict.Fact.Said}, j.Verdict.Fact.Evidence...) {
		for _, text := range []string{e.Message, e.Cause, e.Text} {
			if holds(text, phrases...) {
				e.Message = text
				return &e
			}
		}
	}
	return nil
}

// ranks returns those of the launch that the verdict is about.
func (j *Job) ranks() []*launch.Rank {
	if j.Verdict.Launch == nil {
		return nil
	}
	return j.Verdict.Launch.Ranks
}

// faulted returns the origins that died of a signal.
func (j *Job) faulted(signal int) []*launch.Rank {
	return lists.Where(j.Verdict.Origins, func(r *launch.Rank) bool { return r.Fault().Number == signal })
}

// limit returns a soft limit of a rank, if it is known and limits.
func limit(r *launch.Rank, name string) (config.Size, bool) {
	soft, known := r.Limit(name)
	return config.Size(soft), known && soft != archive.Unlimited
}

// image is the ranks of one node that have the same modules. Checks look at
// images, of which a node has few, and not at each rank.
type image struct {
	ranks   []*launch.Rank
	modules []*archive.Module
}

func images(ranks []*launch.Rank) []*image {
	type key struct {
		node *launch.Node
		set  int
	}
	groups := lists.GroupBy(ranks, func(r *launch.Rank) key { return key{r.Node, r.ModuleSet} })
	return lists.Map(groups, func(same []*launch.Rank) *image { return &image{same, same[0].Modules()} })
}

// identity tells builds apart wherever they are installed. It is "" if unknown.
func identity(m *archive.Module) string {
	if m.BuildID != "" {
		return m.BuildID
	}
	return strings.TrimPrefix(cmp.Or(string(m.File), m.Digest), archive.KindFile+"/")
}

func release(m *archive.Module) string { return strings.TrimSpace(m.MPI.Vendor + " " + m.MPI.Version) }

func holds(text string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(text, p) })
}

func hasPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(text, p) })
}

// sentence formats a message. It leaves a first word that is a host or a path as it is.
func sentence(format string, args ...any) string {
	text := strings.TrimRight(fmt.Sprintf(format, args...), ". \n") + "."
	if hasPrefix(text, "rank ", "ranks ", "task ", "tasks ", "all ", "a ") {
		return strings.ToUpper(text[:1]) + text[1:]
	}
	return text
}

func quote(e *joblog.Event) string {
	return fmt.Sprintf("the job printed: %.300s", cmp.Or(e.Text, e.Message))
}

func hosts(ranks []*launch.Rank) string { return phrase.FewOf(launch.Hosts(ranks)) }

// verb agrees with a count.
func verb(count int, one, many string) string {
	if count == 1 {
		return one
	}
	return many
}

// place is where a rank was in the application's code.
func place(r *launch.Rank) string {
	if i := r.Stack.Culprit(); i >= 0 {
		return r.Stack.Frames[i].String()
	}
	return "an unknown place"
}
