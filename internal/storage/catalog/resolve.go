package catalog

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
	"github.com/jobcrash/jobcrash/internal/storage/store"
	"github.com/jobcrash/jobcrash/internal/storage/storekey"
)

// marker is a marker and when it was last written.
type marker struct {
	storekey.Marker
	store.Object
}

func (m marker) isPlain() bool   { return m.Name.Separator == "" }
func (m marker) isElement() bool { return m.Name.Separator == "_" }

func byTime(a, b marker) int  { return a.Modified.Compare(b.Modified) }
func byIndex(a, b marker) int { return cmp.Compare(a.Name.Index, b.Name.Index) }

// resolve returns the marker of the job that a name means, or of each component of a
// heterogeneous job for the id of its leader.
func (c *Catalog) resolve(ctx context.Context, name slurm.JobName) ([]marker, error) {
	markers, err := c.markers(ctx, name)
	if err == nil && len(markers) == 0 && name.Separator == "_" {
		markers, err = c.unmarked(ctx, name)
	}
	if err != nil || len(markers) == 0 {
		return nil, err
	}
	if own := lists.Where(markers, func(m marker) bool { return int(m.Job.UID) == os.Getuid() && m.Job.UID != 0 }); own != nil {
		markers = own
	}
	latest := slices.MaxFunc(markers, byTime)
	markers = slices.DeleteFunc(markers, func(m marker) bool { return m.Job.UID != latest.Job.UID })
	if name.Separator != "" {
		return []marker{latest}, nil
	}
	if plain := slices.IndexFunc(markers, marker.isPlain); plain >= 0 && slices.ContainsFunc(markers, marker.isElement) {
		// One element has the array's id as its own, and so has a plain job that was given the id later.
		switch alias, certain := c.identify(ctx, markers[plain].Job); {
		case alias.Separator == "_" && alias.Base == name.Base:
			markers[plain].Name = alias
			latest = slices.MaxFunc(markers, byTime)
		case certain && latest.isPlain():
			markers = slices.DeleteFunc(markers, marker.isElement)
		}
	}
	// The marker of the alias says what kind of job the latest is.
	kind := latest.Name.Separator
	for _, m := range markers {
		if kind == "" && m.Job == latest.Job {
			kind = m.Name.Separator
		}
	}
	markers = slices.DeleteFunc(markers, func(m marker) bool { return m.Name.Separator != kind })
	if kind == "_" {
		return oneElement(markers)
	}
	slices.SortFunc(markers, byIndex)
	return markers, nil
}

func (c *Catalog) markers(ctx context.Context, name slurm.JobName) ([]marker, error) {
	clusters, err := c.clusters(ctx)
	if err != nil {
		return nil, err
	}
	var markers []marker
	found := map[string]bool{}
	for _, cluster := range clusters {
		objects, err := c.Store.List(ctx, storekey.MarkerPrefix(cluster, name))
		if err != nil {
			return nil, err
		}
		for _, o := range objects {
			if m, ok := storekey.ParseMarker(o.Key); ok && (c.UID == nil || *c.UID == m.Job.UID) {
				markers = append(markers, marker{m, o})
				found[cluster] = true
			}
		}
	}
	if len(found) > 1 {
		return nil, fmt.Errorf("there is a job %s on each of %s; choose with --cluster",
			name, strings.Join(slices.Sorted(maps.Keys(found)), ", "))
	}
	return markers, nil
}

// identify returns the other name, if any, of the latest attempt in a job's folder. That it has none
// is certain only once all of its nodes have reported.
func (c *Catalog) identify(ctx context.Context, folder storekey.Job) (alias slurm.JobName, certain bool) {
	objects, err := c.Store.List(ctx, folder.Prefix())
	all := c.mergeSplit(ctx, Attempts(objects))
	if err != nil || len(all) == 0 {
		return alias, false
	}
	job, err := c.Load(ctx, "", all[len(all)-1])
	if err != nil {
		return alias, false // whoever opens the attempt gets the error
	}
	defer job.Close()
	for _, p := range job.Parts {
		if alias, ok := aliasOf(p); ok {
			return alias, true
		}
	}
	return alias, len(job.MissingNodes()) == 0
}

// unmarked finds the element that has its array's id, while the node of its batch step has not
// reported. Only that node writes the marker of an element's name.
func (c *Catalog) unmarked(ctx context.Context, name slurm.JobName) (found []marker, err error) {
	markers, err := c.markers(ctx, slurm.JobName{Base: name.Base})
	for _, m := range lists.Where(markers, marker.isPlain) {
		if m.Name, _ = c.identify(ctx, m.Job); m.Name == name {
			found = append(found, m)
		}
	}
	return found, err
}

// aliasOf returns a job's other name. A node without the batch step has only the environment to go
// by. A job may have inherited that from another, so it counts only where it names the job's own id.
func aliasOf(p *archive.Part) (slurm.JobName, bool) {
	alias := p.Job.Alias
	for _, s := range p.Steps {
		if id := p.Getenv(s.Env, "SLURM_ARRAY_JOB_ID"); alias == "" && id == fmt.Sprint(p.Job.ID) {
			alias = id + "_" + p.Getenv(s.Env, "SLURM_ARRAY_TASK_ID")
		}
	}
	return slurm.ParseJobName(alias)
}
