// Package debugger runs gdb on one rank of a job, from the job's archive alone.
// The files live in a private folder for as long as gdb does.
package debugger

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/output/debugfiles"
	"github.com/jobcrash/jobcrash/internal/output/extract"
	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
)

// Session is one run of gdb.
type Session struct {
	Job        *jobdata.Job
	Rank       *launch.Rank
	Symbols    *debugfiles.Store
	SourceDirs []string
	Args       []string // the user's, for gdb
	Raw        bool     // gdb gets the terminal itself, and so does the archive's text
	Warn       func(format string, args ...any)
}

// Run returns gdb's exit status, or as a shell does, 128 plus a fatal signal.
func (s *Session) Run() (status int, err error) {
	gdb, err := findGDB(s.Rank.Node.Node.Arch)
	if err != nil {
		return 0, err
	}
	for _, dir := range s.SourceDirs {
		if _, err := os.Stat(dir); err != nil {
			return 0, fmt.Errorf("--source-dir: %w", err)
		}
	}
	signals := make(chan os.Signal, 4)
	for _, sig := range []os.Signal{syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(sig) {
			signal.Notify(signals, sig)
		}
	}
	defer signal.Stop(signals)
	// A closed pipe must not end this process before it has cleaned up.
	pipe := make(chan os.Signal, 1)
	signal.Notify(pipe, syscall.SIGPIPE)
	defer signal.Stop(pipe)

	temp, err := filepath.Abs(os.TempDir())
	if err != nil {
		return 0, err
	}
	dir, err := os.MkdirTemp(temp, "jobcrash-debug-")
	if err != nil {
		return 0, fmt.Errorf("%w; set TMPDIR to a folder with room for a core", err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	folder, err := extract.Create(dir, s.Job)
	if err != nil {
		return 0, err
	}
	defer folder.Close() // first, so that an interrupted unpacking can add no more files

	var target *extract.Target
	var sources []archive.SourceFile
	unpacked := make(chan error, 1)
	go func() {
		var err error
		if sources, err = folder.Sources(); err != nil {
			s.Warn("source files are missing: %v", err)
		}
		target, err = folder.Rank(s.Rank, s.Symbols)
		unpacked <- err
	}()
	select {
	case sig := <-signals:
		return signalled + int(sig.(syscall.Signal)), nil
	case err := <-unpacked:
		if err != nil {
			return 0, err
		}
	}
	target.OnlySources = extract.AnyDiffers(sources)
	args, err := arguments(dir, target, s.SourceDirs)
	if err != nil {
		return 0, err
	}
	s.introduce(target)
	s.introduceSources(dir, sources)
	return run(exec.Command(gdb, append(args, s.Args...)...), s.Raw, signals)
}

func (s *Session) introduce(t *extract.Target) {
	r, who := s.Rank, fmt.Sprintf("pid %d", s.Rank.PID)
	if r.Rank >= 0 {
		who = fmt.Sprintf("rank %d", r.Rank)
	}
	if t.Made {
		s.Warn("%s on %s (%s), from a snapshot: only stacks and general registers are real; "+
			"the heap is absent and globals show their initial values", who, r.Host, r.Role)
	} else {
		s.Warn("%s on %s (%s), from its core", who, r.Host, r.Role)
	}
	for _, name := range t.Missing {
		s.Warn("the archive lacks %q, so backtraces may end there; --debug-dir can supply it", name)
	}
}

// arguments holds nothing that the archive chose but the program's cleaned name.
func arguments(dir string, t *extract.Target, sources []string) ([]string, error) {
	args := []string{"-q"}
	setup := t.Setup(dir)
	if os.Getenv("DEBUGINFOD_URLS") != "" {
		// What the frames need has been fetched. gdb would ask for every library.
		setup = append(setup, "set debuginfod enabled off")
	}
	for _, source := range slices.Backward(sources) { // gdb searches the last first
		args = append(args, "-d", source)
	}
	for _, command := range setup {
		args = append(args, "-iex", command)
	}
	if t.Program != "" {
		args = append(args, "-se", filepath.Join(dir, t.Program))
	}
	script := filepath.Join(dir, "select.gdb")
	return append(args, "-c", filepath.Join(dir, t.Core), "-x", script), os.WriteFile(script, []byte(t.Selection()), 0o600)
}
