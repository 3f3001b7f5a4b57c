// Package sources reads the source files that a job's stacks name, for an archive to carry. The
// names come from the job, so it takes only code, and only code that the job has a claim to.
package sources

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
)

// maxTried bounds what a forged archive can make a reader open.
const maxTried = 4 * archive.MaxSources

// Found is the source files of a job, and what became of the others that its stacks name.
type Found struct {
	// Files are scrubbed, and begin with those that the job had already.
	Files []archive.SourceFile

	kept    int
	from    map[string]string // where each was read, by its path
	refused []string
	missing []string
	// libraries counts the files of the system, MPI and Python that are not here, as few are.
	libraries int
}

// Find reads the files with the caller's rights. It also looks for them in dirs, and trusts the job
// with the code there.
func Find(job *jobdata.Job, dirs []string) (*Found, error) {
	files, err := job.Sources()
	if err != nil {
		return nil, err
	}
	g, err := newGuard(job, dirs)
	if err != nil {
		return nil, err
	}
	defer g.close()
	found := &Found{Files: files, kept: len(files), from: map[string]string{}}
	// Hiding a short secret makes a file longer, so some room stays free.
	had, room := map[string]bool{}, archive.MaxSourceBytes-maxFileSize
	for _, f := range files {
		had[f.Path], room = true, room-len(f.Content)
	}
	wanted := wantedBy(analysis.Judge(job))
	if len(wanted) > maxTried {
		found.refused = append(found.refused, fmt.Sprintf("%d files without looking: the stacks name more than %d", len(wanted)-maxTried, maxTried))
	}
	for _, w := range wanted[:min(len(wanted), maxTried)] {
		if had[w.Path] {
			continue
		}
		f, err := w.find(g, dirs)
		if err == nil && (len(found.Files) == archive.MaxSources || len(f.content) > room) {
			err = fmt.Errorf("an archive takes at most %d source files, of %s together", archive.MaxSources, config.Size(archive.MaxSourceBytes-maxFileSize))
		}
		switch {
		case errors.Is(err, fs.ErrNotExist) && w.isLibrary():
			found.libraries++
		case errors.Is(err, fs.ErrNotExist):
			found.missing = append(found.missing, w.Path)
		case err != nil:
			found.refused = append(found.refused, fmt.Sprintf("%.*s: %v", archive.MaxSourcePath, w.Path, err))
		default:
			found.Files = append(found.Files, archive.SourceFile{Path: w.Path, Content: f.content, Changed: f.info.ModTime().After(w.since)})
			found.from[w.Path], room = f.path, room-len(f.content)
		}
	}
	job.ScrubSources(found.Files[found.kept:])
	return found, nil
}

// find returns the first of a file's places that may be read, or else the first refusal.
func (w *wanted) find(g *guard, dirs []string) (*file, error) {
	if len(w.Path) > archive.MaxSourcePath {
		return nil, errors.New("its path is too long")
	}
	refusal := fs.ErrNotExist
	for _, place := range w.places(dirs) {
		f, err := read(place, w, g)
		if err == nil {
			return f, nil
		} else if errors.Is(refusal, fs.ErrNotExist) {
			refusal = err
		}
	}
	return nil, refusal
}

// places lists where a file may be: where the job had it, and then below each of dirs, by ever
// shorter ends of its path. A library's exit.c is not looked for by that name alone.
func (w *wanted) places(dirs []string) []string {
	places := []string{w.Path}
	if !filepath.IsAbs(w.Path) {
		places[0] = filepath.Join(w.process.Dir, w.Path)
	}
	names := strings.Split(filepath.Clean("/" + w.Path)[1:], "/")
	for i := range names {
		for _, dir := range dirs {
			if i < len(names)-1 || !w.isLibrary() {
				places = append(places, filepath.Join(dir, filepath.Join(names[i:]...)))
			}
		}
	}
	return places
}

// Print lists every file that the archive gets, for its owner to check, and some of the others.
func (f *Found) Print(warn func(format string, args ...any)) {
	for i, file := range f.Files {
		line := "added " + file.Path
		if i < f.kept {
			line = "kept " + file.Path
		} else if from := f.from[file.Path]; from != file.Path {
			line += " from " + from
		}
		if file.Changed {
			line += ", which has changed since the job ran, so its lines may not match"
		}
		warn("%s", line)
	}
	some := func(what string, lines []string) {
		const most = 20
		for _, line := range lines[:min(most, len(lines))] {
			warn("%s %s", what, line)
		}
		if len(lines) > most {
			warn("%s %d more", what, len(lines)-most)
		}
	}
	some("left out", f.refused)
	some("did not find", f.missing)
	if len(f.missing) > 0 {
		warn("if the sources have moved, name their folder with --source-dir")
	}
	if f.libraries > 0 {
		warn("did not find the sources of system, MPI or interpreter libraries (%d)", f.libraries)
	}
	if len(f.Files)+len(f.refused)+len(f.missing) == 0 {
		warn("added no source: the stacks name no file of the program's; a compiled program needs -g for that")
	}
}
