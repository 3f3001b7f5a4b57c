package jobdata

import (
	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/secret"
)

// Sources returns the source files that were fetched with the job, without their secrets.
func (j *Job) Sources() ([]archive.SourceFile, error) {
	if !j.Has(archive.SourcesItem) {
		return nil, nil
	}
	defer j.Release(archive.SourcesItem)
	files, err := archive.ReadSources(j)
	j.ScrubSources(files)
	return files, err
}

// ScrubSources hides the job's secrets in files, and those that any of the files gives away.
func (j *Job) ScrubSources(files []archive.SourceFile) {
	for _, f := range files {
		j.secrets.Learn(f.Content)
	}
	for i, f := range files {
		files[i].Content = j.secrets.Scrub(f.Content, secret.Cut{})
	}
}
