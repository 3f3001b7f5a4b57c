package catalog

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
	"github.com/jobcrash/jobcrash/internal/storage/store"
	"github.com/jobcrash/jobcrash/internal/storage/storekey"
)

// stored is a part, written as a node would at the end of its span.
type stored struct {
	cluster    string
	uid, id    uint32
	alias      string
	node       string
	start, end int64
}

func fill(t *testing.T, parts ...stored) *Catalog {
	t.Helper()
	dir := t.TempDir()
	s, err := store.Open(&config.Config{Store: "file://" + dir})
	if err != nil {
		t.Fatal(err)
	}
	for _, p := range parts {
		span := storekey.Span{Node: p.node, Start: time.Unix(p.start, 0), End: time.Unix(p.end, 0)}
		job := storekey.Job{Cluster: p.cluster, UID: p.uid, ID: p.id}
		put := func(key string, data []byte) {
			err = errors.Join(err, s.Put(t.Context(), key, bytes.NewReader(data), int64(len(data)), sha256.Sum256(data)),
				os.Chtimes(filepath.Join(dir, key), span.End, span.End))
		}
		part := &archive.Part{
			ID: span.NewPartID(), Start: span.Start, Node: archive.Node{Name: p.node},
			Job: archive.Job{ID: p.id, UID: p.uid, Alias: p.alias},
		}
		var data bytes.Buffer
		w := archive.NewWriter(&data)
		err = errors.Join(err, w.WritePart(part), w.Close())
		put(job.Key(archive.PartItem(part.ID)), data.Bytes())
		for _, text := range []string{p.alias, fmt.Sprint(p.id)} {
			if name, ok := slurm.ParseJobName(text); ok {
				put(storekey.Marker{Name: name, Job: job}.Key(), nil)
			}
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return &Catalog{Store: s}
}

func TestNamesResolve(t *testing.T) {
	const year = 365 * 24 * 3600
	c := fill(t,
		// Requeued at once on the same nodes; n2 joined the first attempt late.
		stored{"a", 5001, 10, "", "n1", 100, 200}, stored{"a", 5001, 10, "", "n2", 190, 201},
		stored{"a", 5001, 10, "", "n1", 203, 300}, stored{"a", 5001, 10, "", "n2", 302, 302},
		// An id that came round again, to another user.
		stored{"a", 5001, 11, "", "n1", 100, 200}, stored{"a", 5002, 11, "", "n3", year, year + 9},
		// An array element whose number came round again.
		stored{"a", 5001, 21, "20_1", "n1", 100, 200}, stored{"a", 5001, 21, "", "n2", year, year + 9},
		// An array whose own id came round again.
		stored{"a", 5001, 31, "30_1", "n1", 100, 200}, stored{"a", 5001, 30, "30_2", "n1", 100, 200},
		stored{"a", 5001, 30, "", "n4", year, year + 9},
		stored{"a", 5001, 40, "", "n1", 100, 200}, stored{"b", 5001, 40, "", "m1", 100, 200},
	)
	for _, want := range []struct {
		name    string
		attempt int
		uid     *uint32
		parts   string // or a piece of the error
	}{
		{"10", 0, nil, "n1@203 n2@302"},
		{"10", 1, nil, "n1@100 n2@190"},
		{"10", 3, nil, "no attempt 3"},
		{"11", 0, nil, fmt.Sprint("n3@", year)},
		{"11", 0, new(uint32(5001)), "n1@100"},
		{"20_1", 0, nil, "n1@100"},
		{"20", 0, nil, "n1@100"},
		{"21", 0, nil, fmt.Sprint("n2@", year)},
		{"30_2", 0, nil, "n1@100"},
		{"20_10", 0, nil, "may still wait on its nodes"},
		{"40", 0, nil, "each of a, b"},
	} {
		name, _ := slurm.ParseJobName(want.name)
		c.UID = want.uid
		job, _, err := c.Open(t.Context(), name, want.attempt)
		if err != nil {
			if !strings.Contains(err.Error(), want.parts) {
				t.Errorf("%+v: %v", want, err)
			}
			continue
		}
		var got []string
		for _, p := range job.Parts {
			got = append(got, fmt.Sprintf("%s@%d", p.Node.Name, p.Start.Unix()))
		}
		if job.Close(); strings.Join(got, " ") != want.parts {
			t.Errorf("%+v: got %q", want, got)
		}
	}
}
