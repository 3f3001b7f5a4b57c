package jobdata

import (
	"io"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/secret"
	"github.com/jobcrash/jobcrash/internal/stack/corefile"
)

// maxEnvironmentCores bounds the cores that are opened only for their environments.
const maxEnvironmentCores = 4

// scrub hides in every part the secrets that any part gives away. Each node has already hidden
// those that it knew, unless an earlier jobcrash wrote its part.
func (j *Job) scrub(digests map[*archive.Part]*secret.Digest) {
	j.secrets, j.exposed, j.slim = secret.NewSet(secret.SiteNames(j.Parts, digests)), map[archive.Item]bool{}, map[archive.Item]bool{}
	for _, p := range j.Parts {
		if p.Secrets != nil {
			j.secrets.Expect(p.Secrets.Fingerprints)
		}
	}
	j.learnFromCores()
	for _, p := range j.Parts {
		j.secrets.LearnPart(p)
		j.secrets.LearnDigest(digests[p])
	}
	for _, p := range j.Parts {
		if j.secrets.Changes(digests[p]) {
			p.Unpack()
		}
		j.secrets.ScrubPart(p)
		exposed := p.Secrets == nil || j.secrets.Len() > 0 || len(p.Secrets.Fingerprints) < j.secrets.Expected()
		j.exposed[p.Memory] = exposed
		for _, core := range p.SlimCores() {
			j.slim[core], j.exposed[core] = true, exposed
		}
		p.Secrets = new(archive.Secrets) // a copy needs no fingerprints, as all of it is scrubbed
	}
}

// learnFromCores reads from cores the values that an older part has only as archive.Redacted, since
// its node may have left them in the output.
func (j *Job) learnFromCores() {
	isRedacted := func(v string) bool { return strings.HasSuffix(v, "="+archive.Redacted) }
	left := maxEnvironmentCores
	for _, p := range j.Parts {
		if p.Secrets != nil || left == 0 || !slices.ContainsFunc(p.Cores(), j.Has) {
			continue
		}
		p.Unpack()
		for i := range p.Processes {
			process := &p.Processes[i]
			core := lists.Find(process.Snapshots, func(s archive.Snapshot) bool { return s.Core != "" && j.Has(s.Core) }).Core
			if core != "" && slices.ContainsFunc(p.Environ(process.Env), isRedacted) {
				j.learnFromCore(core)
				left--
				break
			}
		}
	}
}

// learnFromCore learns nothing from a damaged core, which the verbs that need it report.
func (j *Job) learnFromCore(item archive.Item) {
	defer j.Release(item)
	stored, err := archive.OpenCore(j, item)
	if err != nil {
		return
	}
	if core, err := corefile.Open(stored, stored.Size()); err == nil {
		j.secrets.LearnCore(core)
	}
}

// IsSlim reports whether an item is a slim core.
func (j *Job) IsSlim(item archive.Item) bool { return j.slim[item] }

// IsExposed reports whether an item is stack memory or a slim core that may, as it is
// stored, hold a secret that its node did not hide.
func (j *Job) IsExposed(item archive.Item) bool { return j.exposed[item] }

// SlimCore returns a slim core without its secrets.
func (j *Job) SlimCore(item archive.Item) ([]byte, error) {
	core, err := archive.OpenCore(j, item)
	if err != nil {
		return nil, err
	}
	return j.secrets.ScrubSlimCore(io.NewSectionReader(core, 0, core.Size()), core.Size())
}

// Image returns the nth image of a memory item, counted from 1, without its secrets.
func (j *Job) Image(item archive.Item, n int) (*archive.Image, error) {
	image, err := archive.ReadImage(j, item, n)
	if err == nil {
		j.secrets.LearnImage(image)
		j.secrets.ScrubImage(image)
	}
	return image, err
}

// WriteImages writes the content of a memory item without its secrets.
func (j *Job) WriteImages(w io.Writer, item archive.Item) error {
	err := archive.EachImage(j, item, func(image *archive.Image) error {
		j.secrets.LearnImage(image)
		return nil
	})
	if err != nil {
		return err
	}
	return archive.EachImage(j, item, func(image *archive.Image) error {
		j.secrets.ScrubImage(image)
		record, err := archive.EncodeImage(image)
		if err == nil {
			_, err = w.Write(record)
		}
		return err
	})
}
