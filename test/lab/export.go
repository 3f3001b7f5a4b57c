package lab

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
)

// Export keeps a copy of a file. When the lab has ended it appears in the
// directory where the program was started, owned by whoever started it.
func (c *Cluster) Export(path string) error {
	return shell(`install -m 644 "$1" "$2"`, path, exportDir(os.Getenv(stagingVar)))
}

func exportDir(staging string) string { return filepath.Join(staging, "export") }

// deliverExports runs in the first stage, which alone has both the caller's
// identity and the host's files.
func deliverExports(staging string) error {
	entries, err := os.ReadDir(exportDir(staging))
	for _, entry := range entries {
		err = errors.Join(err, deliver(filepath.Join(exportDir(staging), entry.Name()), entry.Name()))
	}
	return err
}

func deliver(from, to string) error {
	if err := shell(`install -T -m 644 "$1" "$2"`, from, to); err != nil {
		return err
	}
	uid, noUID := strconv.Atoi(os.Getenv("SUDO_UID"))
	gid, noGID := strconv.Atoi(os.Getenv("SUDO_GID"))
	if os.Geteuid() == 0 && noUID == nil && noGID == nil {
		return os.Lchown(to, uid, gid)
	}
	return nil
}
