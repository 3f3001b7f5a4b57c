package doctor

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

func checkSpool(_ context.Context, n *node) Result {
	dir := n.config.Spool
	existing := nearestExisting(dir)
	info, err := os.Stat(existing)
	switch {
	case errors.Is(err, fs.ErrPermission) && !n.root:
		return say(Skip, "only root can check this")
	case err != nil:
		return say(Fail, "%v", err).fix("set spool to a folder that root can make")
	case !info.IsDir():
		return say(Fail, "%s is not a folder", existing).fix("remove it, or set spool to another path")
	case existing == dir && (owner(info) != 0 || info.Mode()&0o022 != 0):
		return say(Fail, "%s has owner %d and mode %04o, so jobcrash will not use it", dir, owner(info), info.Mode().Perm()).
			fix("see that nobody has put anything in it, then: chown root %[1]s; chmod 700 %[1]s", dir)
	}
	if err := unix.Access(existing, unix.W_OK); err != nil && n.root {
		return say(Fail, "root cannot write in %s: %v", existing, err).fix("set spool to a folder on a writable file system, without root_squash")
	}
	switch {
	case existing != dir:
		return say(Pass, "%s will be made by the first job", dir)
	case info.Mode()&0o055 != 0:
		return say(Warn, "%s has mode %04o, so users can see which jobs failed", dir, info.Mode().Perm()).fix("chmod 700 %s", dir)
	}
	return say(Pass, "%s is root's alone", dir)
}

// nearestExisting returns path, or the folder in which it would be made.
func nearestExisting(path string) string {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) && path != "/" {
		return nearestExisting(filepath.Dir(path))
	}
	return path
}
