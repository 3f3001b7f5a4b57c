package store

import (
	"encoding/json"
	"io"
	"os"
	"time"

	"github.com/minio/minio-go/v7"
)

// Source is what Put may be given to send slowly, or to resume later.
type Source struct {
	io.ReaderAt
	// Note is a file in which S3 keeps track of a large upload, so that a later
	// Put of the same object sends only the rest. The caller removes it.
	Note string
	// Rate is in bytes a second; 0 is no limit.
	Rate int64
}

// paced returns src for the pass that sends it, as opposed to one that hashes it.
func paced(src io.ReaderAt) io.ReaderAt {
	if s, ok := src.(*Source); ok && s.Rate > 0 {
		return &pacer{Source: s}
	}
	return src
}

type pacer struct {
	*Source
	due time.Time // the earliest time at which Rate allows what has been read
}

func (p *pacer) ReadAt(b []byte, offset int64) (int, error) {
	// Sleeps overshoot, so a little of the time lost may be made up for.
	if earliest := time.Now().Add(-50 * time.Millisecond); p.due.Before(earliest) {
		p.due = earliest
	}
	p.due = p.due.Add(time.Duration(float64(len(b)) / float64(p.Rate) * float64(time.Second)))
	time.Sleep(time.Until(p.due))
	return p.Source.ReadAt(b, offset)
}

// multipart is an upload in progress. Nodes may not ask the server about it.
type multipart struct {
	ID       string
	PartSize int64
	Parts    []minio.CompletePart

	note string
}

// resume returns the upload that an earlier Put of src began, or an empty one.
func resume(src io.ReaderAt) *multipart {
	m := new(multipart)
	if s, ok := src.(*Source); ok && s.Note != "" {
		if data, err := os.ReadFile(s.Note); err != nil || json.Unmarshal(data, m) != nil || m.PartSize <= 0 {
			*m = multipart{}
		}
		m.note = s.Note
	}
	return m
}

// save may fail or be cut short: that costs only the chance to resume.
func (m *multipart) save() {
	if data, err := json.Marshal(m); err == nil && m.note != "" {
		_ = os.WriteFile(m.note, data, 0o600)
	}
}
