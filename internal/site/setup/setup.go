//go:build linux

// Package setup does the steps of an install that are the same at every site. Each
// can be repeated, says what it changed, and leaves Slurm's own files to the administrator.
package setup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/jobcrash/jobcrash/internal/base/config"
)

// Host is the machine that is being set up.
type Host struct {
	Config *config.Config // with an absolute Path
	Prefix string         // where jobcrash is installed
	Root   string         // the folder that holds etc, proc and run
	Out    io.Writer
}

func (h Host) say(format string, args ...any) { fmt.Fprintf(h.Out, format+"\n", args...) }

// Node sets up a compute node: its Epilog script, the pipe handler and the upload timer.
func (h Host) Node(ctx context.Context) error {
	if err := errors.Join(h.setFileModes(), h.placeEpilog()); err != nil {
		return err
	}
	var err error
	if h.hasSystemd() { // without it, slurmd and the epilog still start the uploader
		err = h.enable(ctx, "jobcrash-upload.timer")
	}
	return errors.Join(err, h.handleCores())
}

// setFileModes lets users read the configuration, which their commands need, and not the keys.
func (h Host) setFileModes() error {
	err := errors.Join(h.chmod(filepath.Dir(h.Config.Path), 0o055, 0), h.chmod(h.Config.Path, 0o044, 0o022))
	if keys := h.Config.S3.CredentialsFile; keys != "" {
		err = errors.Join(err, h.chmod(keys, 0, 0o007))
	}
	return err
}

func (h Host) chmod(path string, add, remove fs.FileMode) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	mode := info.Mode()&^remove | add
	if mode == info.Mode() {
		return nil
	}
	h.say("gave %s the mode %04o", path, mode.Perm())
	return os.Chmod(path, mode)
}

// placeEpilog makes the site's own copy, since Slurm would drain every node from which
// a package took the script away.
func (h Host) placeEpilog() error {
	path := filepath.Join(filepath.Dir(h.Config.Path), "epilog.sh")
	if _, err := os.Lstat(path); err == nil {
		return nil
	}
	text, err := h.example("epilog.sh")
	if err != nil {
		return err
	}
	h.say("wrote %s, for Slurm's Epilog", path)
	return replace(path, strings.ReplaceAll(text, config.DefaultPath, h.Config.Path), 0o755, nil)
}

func (h Host) example(name string) (string, error) {
	text, err := os.ReadFile(filepath.Join(h.Prefix, "share/jobcrash", name))
	return string(text), err
}

func (h Host) hasSystemd() bool {
	_, err := os.Stat(filepath.Join(h.Root, "run/systemd/system"))
	return err == nil
}

func (h Host) enable(ctx context.Context, unit string) error {
	if h.Config.Path != config.DefaultPath {
		h.say("note: %s reads %s; name %s with systemctl edit", unit, config.DefaultPath, h.Config.Path)
	}
	// By their paths, since systemd does not search every prefix. A timer needs its service.
	path := filepath.Join(h.Prefix, "lib/systemd/system", unit)
	service := strings.TrimSuffix(path, filepath.Ext(path)) + ".service"
	for _, args := range [][]string{{"link", service}, {"enable", path}, {"restart", unit}} {
		if out, err := exec.CommandContext(ctx, "systemctl", args...).CombinedOutput(); err != nil {
			return fmt.Errorf("systemctl %s: %w: %s", strings.Join(args, " "), err, out)
		}
	}
	h.say("enabled and started %s", unit)
	return nil
}

// replace writes a file by rename, unless accept refuses the draft.
func replace(path, text string, mode fs.FileMode, accept func(draft string) error) error {
	f, err := os.CreateTemp(filepath.Dir(path), ".jobcrash-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(f.Name()) }() // gone once renamed
	_, err = f.WriteString(text)
	if err = errors.Join(err, f.Chmod(mode), f.Sync(), f.Close()); err == nil && accept != nil {
		err = accept(f.Name())
	}
	if err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}
