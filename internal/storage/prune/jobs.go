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

// tally is all that is remembered of an attempt while the store is surveyed.
type tally struct {
	job    storekey.Job
	stored time.Time
	size   int64
}

// sentence is what is to go of one job.
type sentence struct {
	job     storekey.Job
	until   time.Time // attempts that were stored no later
	markers []store.Object
}

func (p *Pruner) pruneJobs(ctx context.Context, clusters []string) error {
	var tallies []tally
	for _, cluster := range clusters {
		if err := p.survey(ctx, cluster, func(t tally) { tallies = append(tallies, t) }); err != nil {
			return err
		}
	}
	sentences, byJob := p.judge(tallies)
	for _, cluster := range clusters {
		err := p.Store.Walk(ctx, cluster+"/index/", func(o store.Object) error {
			m, ok := storekey.ParseMarker(o.Key)
			s, stored := byJob[m.Job]
			if ok && !stored && p.Now.Sub(o.Modified) > abandonedAge {
				s = &sentence{job: m.Job} // its job was deleted by other means
				sentences, byJob[m.Job] = append(sentences, s), s
			}
			if ok && s != nil {
				s.markers = append(s.markers, o)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	for _, s := range sentences {
		if err := p.tolerate(ctx, p.carryOut(ctx, s)); err != nil {
			return err
		}
	}
	return nil
}

// survey tallies a cluster's attempts, holding the listing of one job at a time.
func (p *Pruner) survey(ctx context.Context, cluster string, found func(tally)) error {
	var job storekey.Job
	var objects []store.Object
	flush := func() {
		for _, a := range split(objects) {
			found(tally{job, a.stored, a.size})
		}
		objects = objects[:0]
	}
	users, err := p.Store.Folders(ctx, cluster)
	for _, user := range users {
		uid, ok := number(user)
		if !ok || err != nil {
			continue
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
	return nested && slices.Contains([]string{archive.KindPart, archive.KindCore, archive.KindMemory, archive.KindFile, storekey.LeftOutFolder}, folder)
}

// judge returns the sentences, oldest first, and by job with nil for those that stay.
func (p *Pruner) judge(tallies []tally) (sentences []*sentence, byJob map[storekey.Job]*sentence) {
	slices.SortStableFunc(tallies, func(a, b tally) int { return a.stored.Compare(b.stored) })
	byJob = make(map[storekey.Job]*sentence, len(tallies))
	var total int64
	for _, t := range tallies {
		total, byJob[t.job] = total+t.size, nil
	}
	for _, t := range tallies {
		tooOld, tooMuch := p.Age > 0 && p.Now.Sub(t.stored) > time.Duration(p.Age), p.Size > 0 && total > int64(p.Size)
		if !tooOld && !tooMuch {
			break
		}
		if byJob[t.job] == nil {
			byJob[t.job] = &sentence{job: t.job}
			sentences = append(sentences, byJob[t.job])
		}
		total, byJob[t.job].until = total-t.size, t.stored
	}
	return sentences, byJob
}

// carryOut lists the job again, since another attempt may have come after the
// survey. Markers go first and parts next, so that what is half gone is not found.
func (p *Pruner) carryOut(ctx context.Context, s *sentence) error {
	objects, err := p.find(ctx, s.job.Prefix(), func(o store.Object) bool { return inJob(strings.TrimPrefix(o.Key, s.job.Prefix())) })
	if err != nil {
		return err
	}
	attempts, markers := split(objects), s.markers
	what := fmt.Sprintf("job %d", s.job.ID)
	if kept := slices.IndexFunc(attempts, func(a *attempt) bool { return a.stored.After(s.until) }); kept >= 0 {
		// Each attempt writes its markers anew, so an older alias is not the survivor's.
		markers = slices.DeleteFunc(markers, func(o store.Object) bool {
			m, _ := storekey.ParseMarker(o.Key)
			return m.Name.Separator == "" || o.Modified.After(attempts[kept].ended.Add(-clockSlack))
		})
		what = fmt.Sprintf("%d of %d attempts of %s", kept, len(attempts), what)
		attempts = attempts[:kept]
	}
	var all attempt
	for _, a := range attempts {
		all = attempt{parts: append(all.parts, a.parts...), rest: append(all.rest, a.rest...), size: all.size + a.size, stored: a.stored}
	}
	for _, objects := range [][]store.Object{markers, all.parts, all.rest} {
		if err := p.delete(ctx, objects); err != nil {
			return err
		}
	}
	if len(attempts) == 0 {
		p.markers += len(markers)
		return nil
	}
	p.jobs, p.bytes = p.jobs+1, p.bytes+all.size
	p.say("%s of uid %d on %s, %s, stored %s", what, s.job.UID, s.job.Cluster, config.Size(all.size), all.stored.Format(time.DateOnly))
	return nil
}
