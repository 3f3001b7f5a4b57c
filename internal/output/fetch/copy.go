package fetch

import (
	"bytes"
	"io"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
)

// copier adds a job's items to an archive, in the order of Job.Items. It writes anew
// those that may hold a secret, and compresses no other again.
type copier struct {
	w   *archive.Writer
	job *jobdata.Job
	// narrowed means that a core cannot count on the others of its part.
	narrowed bool
	parts    map[archive.Item]*archive.Part

	pool *archive.Pool

	// These are for the cores of one part, which share blocks.
	cores    []archive.Item
	verbatim map[archive.Item]bool
}

func newCopier(w *archive.Writer, job *jobdata.Job, narrowed bool) *copier {
	const threads = 4
	c := &copier{w: w, job: job, narrowed: narrowed, pool: archive.NewPool(threads), parts: map[archive.Item]*archive.Part{}}
	for _, p := range job.Parts {
		c.parts[archive.PartItem(p.ID)] = p
	}
	return c
}

func (c *copier) copy(item archive.Item) error {
	withoutNumber := func(core archive.Item) string { return strings.TrimRight(string(core), "0123456789") }
	if len(c.cores) > 0 && withoutNumber(item) != withoutNumber(c.cores[0]) {
		c.releaseCores()
	}
	if item.Kind() == archive.KindCore {
		return c.copyCore(item)
	}
	defer c.job.Release(item)
	if part := c.parts[item]; part != nil {
		return c.w.WritePart(part)
	} else if c.job.IsExposed(item) {
		return c.scrubMemory(item)
	}
	return c.copyVerbatim(item)
}

func (c *copier) copyVerbatim(item archive.Item) error {
	from, err := c.job.Find(item)
	if err != nil {
		return err
	}
	return c.w.Copy(from, item)
}

func (c *copier) scrubMemory(item archive.Item) error {
	content, w := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		w.CloseWithError(c.job.WriteImages(w, item))
	}()
	c.pool.Reset()
	err := c.pool.WriteCore(c.w, item, content)
	content.Close()
	<-done
	return err
}

func (c *copier) copyCore(item archive.Item) error {
	if c.cores = append(c.cores, item); len(c.cores) == 1 {
		c.verbatim = map[archive.Item]bool{}
		c.pool.Reset()
	}
	switch {
	// The blocks that a slim core has in a full one hold other pages of that one too.
	case c.job.IsSlim(item) && !c.isVerbatim(item):
		if c.lacksBlocks(item) {
			c.w.Omit(item, "some of its blocks are in a core that is absent, so its secrets cannot be hidden")
			return nil
		}
		core, err := c.job.SlimCore(item)
		if err != nil {
			return err
		}
		return c.pool.WriteCore(c.w, item, bytes.NewReader(core))
	case c.isVerbatim(item):
		return c.copyVerbatim(item)
	}
	return c.w.CopyCore(c.job, item)
}

// isVerbatim reports whether a core, and each that it has blocks in, can stay as it is stored.
func (c *copier) isVerbatim(item archive.Item) bool {
	verbatim, known := c.verbatim[item]
	if known || c.narrowed || c.job.IsExposed(item) {
		return verbatim
	}
	// A core that is damaged or lacks another is no better for being written anew.
	c.verbatim[item] = true
	if core, err := archive.OpenCore(c.job, item); err == nil && !slices.ContainsFunc(core.Needs(), c.isAbsent) {
		c.verbatim[item] = !slices.ContainsFunc(core.Needs(), func(other archive.Item) bool { return !c.isVerbatim(other) })
	}
	return c.verbatim[item]
}

func (c *copier) lacksBlocks(item archive.Item) bool {
	core, err := archive.OpenCore(c.job, item)
	return err == nil && slices.ContainsFunc(core.Needs(), c.isAbsent)
}

func (c *copier) isAbsent(item archive.Item) bool { return !c.job.Has(item) }

func (c *copier) releaseCores() {
	for _, item := range c.cores {
		c.job.Release(item)
	}
	c.cores = nil
}
