//go:build linux

package gather

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/lazy"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/secret"
	"github.com/jobcrash/jobcrash/internal/stack/procstate"
)

// How much is read only to learn secrets from it.
const (
	learnedOutput = 32 << 20 // from each end of a file whose middle is not kept
	learnedOther  = 1 << 20  // from each end of a file that is not kept at all
	maxScripts    = 64
)

// scrubbed is a plan whose part is safe to send. Its images and slim cores are
// scrubbed of the same secrets as they are sent.
type scrubbed struct {
	plan
	secrets *secret.Set
}

// scrub hides in the part all the secrets that this node can know of.
func scrub(p plan) scrubbed {
	secrets := secret.NewSet(p.request.Capture.Redact)
	secrets.LearnPart(p.Part)
	for _, t := range p.Texts {
		if t.Size > int64(len(t.Head)+len(t.Tail)) && filepath.IsAbs(t.Path) {
			learnFile(secrets, t.Path, learnedOutput)
		}
	}
	for _, path := range append([]string{p.scriptOutput()}, p.scripts()...) {
		learnFile(secrets, path, learnedOther)
	}
	for _, process := range p.request.source.Processes {
		secrets.Learn(process.Output.Text) // its last lines may be kept without the rest
	}
	for _, e := range p.images {
		// An image that cannot be loaded is not sent either.
		if s, err := e.Load(); err == nil {
			secrets.LearnImage(convertImage(s))
		}
	}
	secrets.ScrubPart(p.Part)
	p.Secrets = &archive.Secrets{Fingerprints: secrets.Fingerprints()}
	return scrubbed{p, secrets}
}

// scrubLook is scrub for a part that has no texts and no bulk, and so needs no file to be read.
func scrubLook(e evidence) *scrubbed {
	secrets := secret.NewSet(e.request.Capture.Redact)
	secrets.LearnPart(e.Part)
	secrets.ScrubPart(e.Part)
	return &scrubbed{plan{draft: e.draft}, secrets}
}

// learnFile reads up to most bytes from each end of a file, if it is there.
func learnFile(secrets *secret.Set, path string, most int64) {
	f, info, err := openRegular(path, os.O_RDONLY)
	if err != nil {
		return
	}
	defer f.Close()
	head := min(info.Size(), most)
	tail := max(head, info.Size()-most)
	learner := secrets.NewLearner()
	defer learner.Close()
	// What was read before an error has been learned from.
	_, _ = io.Copy(learner, io.MultiReader(io.NewSectionReader(f, 0, head), io.NewSectionReader(f, tail, info.Size()-tail)))
}

var interpreter = lazy.Regexp(`^((ba|da|z|k|c|tc)?sh|python[0-9.]*|perl[0-9.]*|Rscript|julia|source|\.)$`)

// scripts lists the files that the job's shells and interpreters ran. They are
// not kept, but may set a secret that is then printed or passed on without its name.
func (d *draft) scripts() (paths []string) {
	add := func(executable, dir string, args []string) {
		if len(args) == 0 || !interpreter().MatchString(filepath.Base(cmp.Or(executable, args[0]))) {
			return
		}
		for _, arg := range args[1:] {
			if arg == "" || arg[0] == '-' {
				continue
			}
			if !filepath.IsAbs(arg) {
				arg = filepath.Join(cmp.Or(dir, d.Job.Dir), arg)
			}
			if len(paths) < maxScripts && !slices.Contains(paths, arg) {
				paths = append(paths, arg)
			}
			return
		}
	}
	for _, s := range d.Steps {
		add("", "", s.Args)
	}
	// A sourced file is in no process's arguments, and a process that ends at once may have none on record.
	for _, s := range d.request.Journal.Steps {
		for line := range strings.Lines(string(s.Script)) {
			words := commandWords(line, getenv(s.Env))
			for i := range words {
				add("", "", words[i:])
			}
		}
	}
	for _, p := range d.Processes {
		add(p.Executable, p.Dir, p.Args)
	}
	return paths
}

// commandWords guesses the words of a script's line, expanding the variables that the job began with.
func commandWords(line string, getenv func(string) string) []string {
	words := strings.FieldsFunc(line, func(c rune) bool { return strings.ContainsRune(" \t\r\n;&|()<>", c) })
	for i, word := range words {
		if strings.HasPrefix(word, "#") {
			return words[:i]
		}
		if strings.HasPrefix(word, "~/") {
			word = "$HOME" + word[1:]
		}
		words[i] = os.Expand(strings.ReplaceAll(strings.ReplaceAll(word, `"`, ""), "'", ""), getenv)
	}
	return words
}

func convertImage(s *procstate.Snapshot) *archive.Image {
	image := new(archive.Image)
	for _, t := range s.Threads {
		state := archive.ThreadState{ID: t.TID, Registers: map[int]uint64{}}
		for n := range procstate.NumRegisters {
			if value, ok := t.Registers.Get(n); ok {
				state.Registers[n] = value
			}
		}
		image.Threads = append(image.Threads, state)
	}
	for _, m := range s.Mappings {
		image.Mappings = append(image.Mappings, archive.Mapping{Start: m.Start, End: m.End, Offset: m.Offset, Path: m.Path})
	}
	segments, _ := s.Memory.(procstate.Segments)
	image.Segments = lists.Map(segments, func(s procstate.Segment) archive.Segment { return archive.Segment(s) })
	return image
}
