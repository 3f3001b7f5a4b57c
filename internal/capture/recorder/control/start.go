//go:build linux

package control

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Verb is the first argument with which jobcrash runs as a recorder. The second
// is its Settings as JSON.
const Verb = "record"

// ListenerDescriptor is where a recorder finds its socket, already listening, so
// that no step has to wait for it to appear.
const ListenerDescriptor = 3

// Settings tell a recorder what to record.
type Settings struct {
	Dir                   string // the job's, in the spool
	Job, UID              uint32
	Step                  string // the one that started it
	RingLimit, SpoolLimit int64
	LogFile, LogFormat    string
	Config                string // the path of the configuration
	LookInterval          time.Duration
	// End is the job's time limit, if Slurm has told it. Squeue, with SlurmConf, can be asked for it.
	End               time.Time
	Squeue, SlurmConf string
	// Extern is the extern step's slurmstepd, if all later ones start inside the job's namespaces.
	Extern int
	// AllCPUs says that the job can run on every CPU of the node, so its rings need not wait for its first task.
	AllCPUs bool
}

// Start runs executable as the job's recorder, unless it has one. It does not
// wait for the recorder to be ready.
func Start(executable string, s Settings, deadline time.Time) error {
	dir, err := openDir(s.Dir)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	for unix.Flock(dir, unix.LOCK_EX|unix.LOCK_NB) == unix.EWOULDBLOCK {
		if time.Now().After(deadline) {
			return errors.New("another step is stuck starting the recorder")
		}
		time.Sleep(time.Millisecond)
	}
	if !hasDied(dir) {
		if conn, err := connect(dir); err == nil {
			return unix.Close(conn)
		} else if !errors.Is(err, ErrAbsent) {
			return err
		}
	}
	if err := unix.Access(executable, unix.X_OK); err != nil {
		return fmt.Errorf("%s: %w", executable, err)
	}
	listener, err := unix.Socket(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(listener)
	_ = unix.Unlinkat(dir, lockName, 0)   // there is usually none
	_ = unix.Unlinkat(dir, socketName, 0) // if an earlier recorder's stays, bind says so
	if err := errors.Join(unix.Bind(listener, address(dir)), unix.Listen(listener, unix.SOMAXCONN)); err != nil {
		return fmt.Errorf("the recorder's socket: %w", err)
	}
	shell, err := spawn(executable, s, listener)
	if err != nil {
		return err
	}
	makeGroupEarly(s.Dir)
	reap(shell) // whether it worked shows when the recorder is called
	return nil
}

// launcher is a shell that ends at once. That leaves the recorder to init, since Slurm
// kills slurmstepd's descendants. Where the kernel schedules each session as a group,
// every recorder would weigh as much as a whole job or login. Nice 5 makes that a third,
// from before the Go runtime starts.
const launcher = `echo 5 >/proc/self/autogroup; "$@" &`

func spawn(executable string, s Settings, listener int) (shell int, err error) {
	settings, err := json.Marshal(s)
	if err != nil {
		return 0, err
	}
	null, err := unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(null)
	shell, err = syscall.ForkExec("/bin/sh", []string{"sh", "-c", launcher, "sh", executable, Verb, string(settings)}, &syscall.ProcAttr{
		Dir: "/",
		// One thread empties the rings and one does the rest, however large the node is.
		Env:   []string{"GOMAXPROCS=2"},
		Files: []uintptr{uintptr(null), uintptr(null), uintptr(null), ListenerDescriptor: uintptr(listener)},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		return 0, fmt.Errorf("/bin/sh: %w", err)
	}
	return shell, nil
}

func reap(pid int) {
	for {
		if _, err := unix.Wait4(pid, nil, 0, nil); err != unix.EINTR {
			return
		}
	}
}
