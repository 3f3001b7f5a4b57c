//go:build linux

package pythonroute

import (
	"encoding/gob"
	"encoding/json"
	"errors"
	"io"
	"os"
	"runtime"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/jobcrash/jobcrash/internal/linux/procfs"
	"github.com/jobcrash/jobcrash/internal/stack/procstate"
	"github.com/jobcrash/jobcrash/internal/stack/python"
	"github.com/jobcrash/jobcrash/internal/stack/symbols"
)

const workerMemory = 1 << 30

// question is sent by gob, since JSON would change a path that is not UTF-8.
type question struct {
	UID uint32
	Process
}

// answer holds for every process that maps the same files.
type answer struct {
	// Route has its address from the start of one of the mappings.
	Route   python.Route
	Mapping int
}

// Work is the worker. It starts as root and takes the user's ids itself, which makes
// it non-dumpable: the user cannot trace it to gain a process outside the job.
func Work(in io.Reader, out io.Writer) error {
	var q question
	if gob.NewDecoder(in).Decode(&q) != nil {
		return errors.New("only a recorder starts this stage")
	}
	_ = unix.Setrlimit(unix.RLIMIT_DATA, &unix.Rlimit{Cur: workerMemory, Max: workerMemory}) // fails only if it is lower
	if err := errors.Join(syscall.Setgroups(q.Groups), syscall.Setgid(q.GID), syscall.Setuid(int(q.UID))); err != nil {
		return err
	}
	// The input ends with the recorder, and the worker must too, whatever it waits for.
	go func() {
		_, _ = io.Copy(io.Discard, in)
		os.Exit(1)
	}()
	// The link reaches the job's mount namespace, but only while the process is there.
	a, err := findRoute(procfs.Path(q.PID, "root"), q.Files)
	if err != nil {
		a, err = findRoute("", q.Files)
	}
	if err != nil {
		return err
	}
	return json.NewEncoder(out).Encode(a)
}

func findRoute(root string, files []procstate.Mapping) (answer, error) {
	s := &procstate.Snapshot{Arch: procstate.Arch(runtime.GOARCH), Mappings: slices.Clone(files)}
	for i := range s.Mappings {
		s.Mappings[i].Path = root + s.Mappings[i].Path
	}
	cache := symbols.NewCache(symbols.Options{DebugDirs: []string{os.DevNull}})
	defer cache.Close()
	route, holder, err := python.FindRoute(cache.Space(s))
	if err != nil {
		return answer{}, err
	}
	i := slices.IndexFunc(s.Mappings, func(m procstate.Mapping) bool { return m.Path == holder })
	if i < 0 {
		return answer{}, python.ErrNoFile
	}
	route.Interpreters -= files[i].Start
	return answer{route, i}, nil
}
