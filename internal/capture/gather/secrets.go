//go:build linux

package gather

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/lazy"
)

// How much is read only to learn secrets from it.
const (
	learnedOutput = 32 << 20 // from each end of a file whose middle is not kept
	learnedOther  = 1 << 20  // from each end of a file that is not kept at all
	maxScripts    = 64
)

// scrub hides in the part all the secrets that this node can know of. The images
// and the slim cores are scrubbed of the same as they are sent.
func (g *gatherer) scrub() {
	g.secrets.LearnPart(g.Part)
	for _, t := range g.Texts {
		if t.Size > int64(len(t.Head)+len(t.Tail)) {
			g.learnFile(t.Path, learnedOutput)
		}
	}
	g.learnFile(g.scriptOutput(), learnedOther)
	for _, path := range g.scripts() {
		g.learnFile(path, learnedOther)
	}
	for _, load := range g.images {
		// One that cannot be loaded is not sent either.
		if s, err := load(); err == nil {
			g.secrets.LearnImage(convertImage(s))
		}
	}
	g.secrets.ScrubPart(g.Part)
	g.Secrets = &archive.Secrets{Fingerprints: g.secrets.Fingerprints()}
}

// learnFile reads that many bytes from each end of a file, if it is there.
func (g *gatherer) learnFile(path string, most int64) {
	f, info, err := openRegular(path)
	if err != nil {
		return
	}
	defer f.Close()
	head := min(info.Size(), most)
	tail := max(head, info.Size()-most)
	learner := g.secrets.NewLearner()
	defer learner.Close()
	// What was read before an error has been learned from.
	_, _ = io.Copy(learner, io.MultiReader(io.NewSectionReader(f, 0, head), io.NewSectionReader(f, tail, info.Size()-tail)))
}

var interpreter = lazy.Regexp(`^((ba|da|z|k|c|tc)?sh|python[0-9.]*|perl[0-9.]*|Rscript|julia|source|\.)$`)

// commandWords guesses at those of a script's line, with the variables that the job began with.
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

// scripts lists the files that the job's shells and interpreters ran. They are
// not kept, but may set a secret that is then printed or passed on without its name.
func (g *gatherer) scripts() (paths []string) {
	seen := map[string]bool{}
	add := func(executable, dir string, args []string) {
		if len(args) == 0 || !interpreter().MatchString(filepath.Base(cmp.Or(executable, args[0]))) {
			return
		}
		for _, arg := range args[1:] {
			if arg == "" || arg[0] == '-' {
				continue
			}
			if !filepath.IsAbs(arg) {
				arg = filepath.Join(cmp.Or(dir, g.Job.Dir), arg)
			}
			if !seen[arg] && len(paths) < maxScripts {
				seen[arg], paths = true, append(paths, arg)
			}
			return
		}
	}
	for _, s := range g.Steps {
		add("", "", s.Args)
	}
	// A sourced file is in no process's arguments, and a process that ends at once may have none on record.
	for _, s := range g.request.Journal.Steps {
		for line := range strings.Lines(string(s.Script)) {
			words := commandWords(line, getenv(s.Env))
			for i := range words {
				add("", "", words[i:])
			}
		}
	}
	for _, p := range g.Processes {
		add(p.Executable, p.Dir, p.Args)
	}
	return paths
}
