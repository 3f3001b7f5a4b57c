package sources

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/stack/symbols"
	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
)

// installed are the folders of the system's packages.
var installed = []string{"/usr", "/opt"}

// guard decides which code a job may have. Whoever made an archive chose the paths in it, and may
// be the one who gets the new archive, so a path alone gives no claim to the reader's files.
type guard struct {
	owner *uint32
	trees []string // that the reader has offered
	// home is set if the reader works in or above the home folder, which is no project's tree.
	home string

	cache    *symbols.Cache
	binaries map[string]*symbols.Module // nil where there is none
	open     []*os.File
}

func newGuard(job *jobdata.Job, dirs []string) (*guard, error) {
	g := &guard{owner: job.Owner, cache: symbols.NewCache(symbols.Options{}), binaries: map[string]*symbols.Module{}}
	for _, dir := range dirs {
		tree, err := realPath(dir)
		if err != nil {
			return nil, fmt.Errorf("--source-dir: %w", err)
		}
		g.trees = append(g.trees, tree)
	}
	if here, err := realPath("."); err == nil {
		home, _ := realPath(cmp.Or(os.Getenv("HOME"), "/")) // one that is missing lies only below the root
		if isWithin(home, here) {
			g.home = here
		} else {
			g.trees = append(g.trees, here)
		}
	}
	return g, nil
}

func (g *guard) close() {
	g.cache.Close()
	for _, f := range g.open {
		f.Close()
	}
}

func (g *guard) check(f *file, w *wanted) error {
	switch {
	// A job in the store has an owner that Slurm vouches for, and may have what that user can read.
	case g.owner != nil && (int(*g.owner) == os.Getuid() || *g.owner == f.info.Sys().(*syscall.Stat_t).Uid || isPublic(f.path)):
	case isInstalled(f.path), filepath.Dir(f.path) == g.home:
	case slices.ContainsFunc(g.trees, func(tree string) bool { return isWithin(f.path, tree) }):
	case g.isBuiltFrom(w):
	default:
		return errors.New("nothing shows that it is this job's; if it is, name its folder with --source-dir")
	}
	return nil
}

// isBuiltFrom reports whether the frame's very binary is here, and itself names the file at that address.
func (g *guard) isBuiltFrom(w *wanted) bool {
	m := lists.Find(w.node.ModulesOf(w.process), func(m *archive.Module) bool { return m.BuildID == w.BuildID })
	offset, err := strconv.ParseUint(w.Offset, 0, 64)
	if m == nil || m.BuildID == "" || err != nil || !filepath.IsAbs(w.Path) {
		return false
	}
	binary, known := g.binaries[m.Path]
	if !known {
		if f, r, err := openRegular(m.Path); err == nil {
			binary, _ = g.cache.Open(f.path, r, f.info.Size()) // what is no binary proves nothing
			g.open = append(g.open, r)
		}
		g.binaries[m.Path] = binary
	}
	return binary != nil && binary.BuildID == m.BuildID &&
		slices.ContainsFunc(binary.Lookup(offset), func(l symbols.Location) bool { return l.File == w.Path })
}

func isWithin(path, dir string) bool {
	return strings.HasPrefix(path+"/", strings.TrimSuffix(dir, "/")+"/")
}

func isInstalled(path string) bool {
	return slices.ContainsFunc(installed, func(dir string) bool { return isWithin(path, dir) }) && isPublic(path)
}

// isPublic reports whether every user of this machine may read a file.
func isPublic(path string) bool {
	for right := os.FileMode(0o004); path != "/"; path, right = filepath.Dir(path), 0o001 {
		if info, err := os.Lstat(path); err != nil || info.Mode()&right == 0 {
			return false
		}
	}
	return true
}
