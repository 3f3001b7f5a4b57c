//go:build linux

package corepipe

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jobcrash/jobcrash/internal/base/corepattern"
)

// passOn does with a core what the kernel would under another pattern.
func passOn(pattern string, c *crash, core *os.File) error {
	var cmd *exec.Cmd
	var err error
	if command, isPipe := strings.CutPrefix(pattern, "|"); isPipe {
		cmd = pipeCommand(command, c, core)
	} else {
		cmd, err = fileCommand(pattern, c, core)
	}
	if cmd != nil {
		err = cmd.Run()
	}
	if err != nil {
		return fmt.Errorf("capture.earlier_pattern %q: %w", pattern, err)
	}
	return nil
}

// pipeCommand splits before it expands, so that a name with spaces stays one argument.
func pipeCommand(command string, c *crash, core *os.File) *exec.Cmd {
	cmd := &exec.Cmd{Dir: "/", Env: []string{}, Stdin: core}
	values := c.specifiers()
	if corepattern.Has(command, 'F') {
		if pidfd := c.pidfd(); pidfd != nil {
			cmd.ExtraFiles, values['F'] = []*os.File{pidfd}, "3"
		}
	}
	for word := range strings.FieldsSeq(command) {
		cmd.Args = append(cmd.Args, corepattern.Expand(word, values))
	}
	cmd.Path = cmd.Args[0] // the configuration has no empty command
	return cmd
}

// fileCommand returns nil if no file is due. That includes the core of a
// privileged process, which root would have to write to a path of the user's.
func fileCommand(pattern string, c *crash, core *os.File) (*exec.Cmd, error) {
	if c.dir == nil || c.mode != dumpAsUser || c.limit < uint64(os.Getpagesize()) {
		return nil, nil
	}
	values := c.specifiers()
	name := corepattern.Expand(pattern, values)
	if usesPID, _ := os.ReadFile("/proc/sys/kernel/core_uses_pid"); string(usesPID) != "0\n" && !corepattern.Has(pattern, 'p') {
		name += "." + values['p']
	}
	// The process may have mounts of its own.
	start := "cwd"
	if path.IsAbs(name) {
		start = "root"
	}
	fd, err := unix.Open(c.path(start), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return stage(c.credential(), core, os.NewFile(uintptr(fd), start), "write", name, strconv.FormatUint(c.limit, 10)), nil
}

// writeFile is the stage that writes a core as the crashed process's user.
func writeFile(start *os.File, name, limitText string, core io.Reader) error {
	limit, err := strconv.ParseUint(limitText, 10, 64)
	if err != nil {
		return err
	}
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_DIRECTORY}
	if path.IsAbs(name) {
		how.Resolve = unix.RESOLVE_IN_ROOT
	}
	parent, name := path.Split(name)
	dir, err := unix.Openat2(int(start.Fd()), "./"+parent, &how)
	if err == unix.ENOSYS {
		dir, err = unix.Openat(int(start.Fd()), "./"+parent, int(how.Flags), 0)
	}
	if err != nil {
		return err
	}
	var old unix.Stat_t
	if unix.Fstatat(dir, name, &old, unix.AT_SYMLINK_NOFOLLOW) == nil && old.Mode&unix.S_IFMT == unix.S_IFREG {
		_ = unix.Unlinkat(dir, name, 0) // if it stays, the open fails
	}
	fd, err := unix.Openat(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	f := os.NewFile(uintptr(fd), name)
	return errors.Join(copySparse(f, core, limit), f.Close())
}

// copySparse leaves holes for zeros, which do not count against the limit.
func copySparse(f *os.File, core io.Reader, limit uint64) error {
	const chunk = 16 << 10
	buffer, zeros := make([]byte, chunk), make([]byte, chunk)
	var size int64
	for limit > 0 {
		n, _ := io.ReadFull(core, buffer) // however the dump ends, what came is kept
		if n == 0 {
			break
		}
		if !bytes.Equal(buffer[:n], zeros[:n]) {
			n = int(min(uint64(n), limit))
			if _, err := f.WriteAt(buffer[:n], size); err != nil {
				return err
			}
			limit -= uint64(n)
		}
		size += int64(n)
	}
	return f.Truncate(size)
}
