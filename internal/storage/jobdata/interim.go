package jobdata

import (
	"bytes"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/storage/storekey"
)

// isInterim reports whether a node stored a part while the job ran, and so owes a final one.
func isInterim(p *archive.Part) bool {
	span, _ := storekey.ParsePartID(p.ID)
	return span.Interim
}

// Running reports whether the job was still running when its latest parts were stored.
func (j *Job) Running() bool { return j.running }

// AwaitsFinalParts reports whether some node has reported only while the job ran.
func (j *Job) AwaitsFinalParts() bool {
	ended := map[string]bool{}
	for _, p := range j.Parts {
		ended[p.Node.Name] = ended[p.Node.Name] || !isInterim(p)
	}
	return slices.ContainsFunc(j.Parts, func(p *archive.Part) bool { return !ended[p.Node.Name] })
}

// endInterim keeps an interim part from saying that the job runs, once any node has seen it end.
func (j *Job) endInterim() {
	interim := lists.Where(j.Parts, isInterim)
	if j.running = len(interim) == len(j.Parts); j.running {
		return
	}
	for _, p := range interim {
		if p.Ending != nil {
			p.Ending = nil
			p.Gaps = append(p.Gaps, archive.Gap{Message: fmt.Sprintf(
				"this report was made at %s, while the job ran; no later evidence has arrived", p.End.Local().Format(time.DateTime))})
		}
	}
}

// FromParts returns the job whose parts are in archives. It leaves out an archive that is damaged.
func FromParts(name string, archives [][]byte) (*Job, error) {
	source := inMemory{readers: map[archive.Item]*archive.Reader{}}
	var parts []archive.Item
	for _, data := range archives {
		r, err := archive.NewReader(bytes.NewReader(data), int64(len(data)))
		if err != nil {
			continue
		}
		for _, item := range r.Items() {
			if item.Kind() == archive.KindPart && source.readers[item] == nil {
				source.readers[item], parts = r, append(parts, item)
			}
		}
	}
	return Load(name, source, parts)
}

// inMemory is a Source that has parts and no bulk.
type inMemory struct {
	Local
	readers map[archive.Item]*archive.Reader
}

func (m inMemory) Find(item archive.Item) (*archive.Reader, error) {
	if r := m.readers[item]; r != nil {
		return r, nil
	}
	return nil, fs.ErrNotExist
}

func (m inMemory) Size(item archive.Item) (int64, bool) { return 0, m.readers[item] != nil }
func (inMemory) Absence(archive.Item) string            { return "not at hand" }
func (inMemory) Release(archive.Item)                   {}
func (inMemory) Verify([]archive.Item) error            { return nil }
func (inMemory) Close() error                           { return nil }
