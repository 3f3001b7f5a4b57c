package prune

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/storage/store"
	"github.com/jobcrash/jobcrash/internal/storage/storekey"
)

// clockSlack is by how much a node's clock and the store's may differ.
const clockSlack = time.Hour

// usage is all that is remembered of an attempt while the store is measured.
type usage struct {
	job    storekey.Job
	stored time.Time
	size   int64
}

// deletion says which attempts and markers of one job are to be deleted.
type deletion struct {
	job     storekey.Job
	until   time.Time // attempts that were stored no later
	markers []store.Object
}

func (p *Pruner) pruneJobs(ctx context.Context, clusters []string) error {
	var usages []usage
	for _, cluster := range clusters {
		entries := map[storekey.Entry]bool{}
		err := p.measure(ctx, cluster, func(job storekey.Job, a *attempt) {
			usages = append(usages, usage{job, a.stored, a.size})
			for _, entry := range a.entries() {
				entries[entry] = true
			}
		})
		if err == nil {
			err = p.noteFailure(ctx, p.checkCalendar(ctx, cluster, entries))
		}
		if err != nil {
			return err
		}
	}
	if p.Age == 0 && p.Size == 0 {
		return nil
	}
	deletions, byJob := p.choose(usages)
	for _, cluster := range clusters {
		err := p.Store.Walk(ctx, cluster+"/index/", func(o store.Object) error {
			m, ok := storekey.ParseMarker(o.Key)
			d, stored := byJob[m.Job]
			if ok && !stored && p.Now.Sub(o.Modified) > abandonedAge {
				d = &deletion{job: m.Job} // its job was deleted by other means
				deletions, byJob[m.Job] = append(deletions, d), d
			}
			if ok && d != nil {
				d.markers = append(d.markers, o)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	pruned := map[string]bool{}
	for _, d := range deletions {
		if err := p.noteFailure(ctx, p.deleteJob(ctx, d)); err != nil {
			return err
		}
		pruned[d.job.Cluster] = true
	}
	for cluster := range pruned {
		if err := p.noteFailure(ctx, p.endCalendar(ctx, cluster)); err != nil {
			return err
		}
	}
	return nil
}

// measure reports each attempt in a cluster, holding the listing of one job at a time.
func (p *Pruner) measure(ctx context.Context, cluster string, found func(storekey.Job, *attempt)) error {
	var job storekey.Job
	var objects []store.Object
	flush := func() {
		for _, a := range split(objects) {
			found(job, a)
		}
		objects = objects[:0]
	}
	users, err := store.Users(ctx, p.Store, cluster)
	for _, uid := range users {
		if err != nil {
			break
		}
		prefix := storekey.UserPrefix(cluster, uid)
		err = p.Store.Walk(ctx, prefix, func(o store.Object) error {
			folder, rest, _ := strings.Cut(strings.TrimPrefix(o.Key, prefix), "/")
			if id, ok := number(folder); ok && inJob(rest) {
				if next := (storekey.Job{Cluster: cluster, UID: uid, ID: id}); next != job {
					flush()
					job = next
				}
				objects = append(objects, o)
			}
			return nil
		})
	}
	flush()
	return err
}

// inJob reports whether a node could have put that path in a job's folder. In a
// shared bucket, backups/2026/12/db.tar is not job 12 of uid 2026.
func inJob(path string) bool {
	folder, _, nested := strings.Cut(path, "/")
	return nested && slices.Contains([]string{archive.KindPart, archive.KindCore, archive.KindMemory, archive.KindFile, storekey.LeftOutFolder, storekey.ToldFolder}, folder)
}

// choose returns the deletions that bring the store within its limits, oldest first. byJob has
// every stored job, with nil for those that are kept.
func (p *Pruner) choose(usages []usage) (deletions []*deletion, byJob map[storekey.Job]*deletion) {
	slices.SortStableFunc(usages, func(a, b usage) int { return a.stored.Compare(b.stored) })
	byJob = make(map[storekey.Job]*deletion, len(usages))
	var total int64
	for _, u := range usages {
		total, byJob[u.job] = total+u.size, nil
	}
	for _, u := range usages {
		tooOld, tooMuch := p.Age > 0 && p.Now.Sub(u.stored) > time.Duration(p.Age), p.Size > 0 && total > int64(p.Size)
		if !tooOld && !tooMuch {
			break
		}
		if byJob[u.job] == nil {
			byJob[u.job] = &deletion{job: u.job}
			deletions = append(deletions, byJob[u.job])
		}
		total, byJob[u.job].until = total-u.size, u.stored
	}
	return deletions, byJob
}

// deleteJob lists the job again, since another attempt may have arrived after it was measured. It
// deletes markers first and parts next, so that no reader finds a half-deleted job.
func (p *Pruner) deleteJob(ctx context.Context, d *deletion) error {
	objects, err := p.find(ctx, d.job.Prefix(), func(o store.Object) bool { return inJob(strings.TrimPrefix(o.Key, d.job.Prefix())) })
	if err != nil {
		return err
	}
	attempts, markers := split(objects), d.markers
	what := fmt.Sprintf("job %d", d.job.ID)
	var left []*attempt
	if kept := slices.IndexFunc(attempts, func(a *attempt) bool { return a.stored.After(d.until) }); kept >= 0 {
		// Each attempt writes its markers anew, so an older alias marker is not that of an attempt
		// that is kept.
		markers = slices.DeleteFunc(markers, func(o store.Object) bool {
			m, _ := storekey.ParseMarker(o.Key)
			return m.Name.Separator == "" || o.Modified.After(attempts[kept].ended.Add(-clockSlack))
		})
		what = fmt.Sprintf("%d of %d attempts of %s", kept, len(attempts), what)
		attempts, left = attempts[:kept], attempts[kept:]
	}
	var all attempt
	for _, a := range attempts {
		all = attempt{parts: append(all.parts, a.parts...), rest: append(all.rest, a.rest...), size: all.size + a.size, stored: a.stored}
	}
	for _, objects := range [][]store.Object{markers, all.parts, all.rest, all.entriesNotOf(left)} {
		if err := p.delete(ctx, objects); err != nil {
			return err
		}
	}
	if len(attempts) == 0 {
		p.markers += len(markers)
		return nil
	}
	p.jobs, p.bytes = p.jobs+1, p.bytes+all.size
	p.report("%s of uid %d on %s, %s, stored %s", what, d.job.UID, d.job.Cluster, config.Size(all.size), all.stored.Format(time.DateOnly))
	return nil
}
