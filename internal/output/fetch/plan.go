package fetch

import (
	"slices"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
)

// Options choose what a joined archive holds. Every node's evidence is always in it.
type Options struct {
	NoCores bool
	// Only, unless it is the zero Choice, keeps the bulk of just these ranks.
	Only analysis.Choice
	// Sources, unless nil, take the place of the source files that the job has.
	Sources []archive.SourceFile
}

func (o Options) narrowed() bool {
	return o.Only.Ranks != nil || o.Only.Host != "" || o.Only.Step != ""
}

// plan says of each item that is not wanted why it is not.
func (o Options) plan(job *jobdata.Job) (unwanted map[archive.Item]string, err error) {
	unwanted = map[archive.Item]string{}
	var chosen map[archive.Item]bool
	if o.narrowed() {
		ranks, err := analysis.Judge(job).Choose(o.Only)
		if err != nil {
			return nil, err
		}
		chosen = bulkOf(ranks)
	}
	for _, item := range job.Items() {
		if o.NoCores && item.Kind() == archive.KindCore {
			unwanted[item] = "left out by --no-cores"
		} else if chosen != nil && item.Kind() != archive.KindPart && item != archive.SourcesItem && !chosen[item] {
			unwanted[item] = "left out by --rank"
		}
	}
	return unwanted, nil
}

func bulkOf(ranks []*launch.Rank) map[archive.Item]bool {
	items := map[archive.Item]bool{}
	for _, r := range ranks {
		items[r.Node.Memory] = true
		for _, s := range r.Process().Snapshots {
			items[s.Core] = true
		}
		for _, m := range r.Modules() {
			for _, file := range m.Files() {
				items[file] = true
			}
		}
	}
	return items
}

// FullCores counts those that the joined archive holds.
func (o Options) FullCores(job *jobdata.Job) (n int) {
	unwanted, _ := o.plan(job) // Join has reported a wrong choice
	for _, item := range job.Items() {
		if item.Kind() == archive.KindCore && !job.IsSlim(item) && job.Has(item) && unwanted[item] == "" {
			n++
		}
	}
	return n
}

// Awaits reports whether bulk that is wanted can still arrive.
func (o Options) Awaits(job *jobdata.Job) bool {
	unwanted, err := o.plan(job)
	return err == nil && slices.ContainsFunc(job.Items(), func(i archive.Item) bool { return unwanted[i] == "" && job.Pending(i) })
}
