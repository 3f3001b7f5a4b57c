package store

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// checkMounted fails if the store lies on a file system that this host is meant to
// mount and has not. What a node wrote there would land on its own disk, and leave
// the spool as if it had arrived. root is the folder that holds etc and proc.
func checkMounted(root, dir string) error {
	for _, point := range plannedMounts(root) {
		// A point's links are followed only once it matters, since any other may hang.
		if point == "/" || !isWithin(dir, point) && !isWithin(resolved(dir), point) {
			continue
		}
		table, err := os.ReadFile(filepath.Join(root, "proc/self/mounts"))
		if err == nil && !strings.Contains(string(table), " "+strings.ReplaceAll(resolved(point), " ", `\040`)+" ") {
			return fmt.Errorf("%w: %s is not mounted", ErrUnavailable, point)
		}
	}
	return nil
}

// plannedMounts lists the mount points of fstab and of the site's systemd units.
func plannedMounts(root string) (points []string) {
	fstab, _ := os.ReadFile(filepath.Join(root, "etc/fstab")) // a host may have none
	for line := range strings.Lines(string(fstab)) {
		if fields := strings.Fields(line); len(fields) > 1 && !strings.HasPrefix(fields[0], "#") {
			points = append(points, filepath.Clean(strings.ReplaceAll(fields[1], `\040`, " ")))
		}
	}
	units, _ := filepath.Glob(filepath.Join(root, "etc/systemd/system/*.mount")) // the pattern is sound
	for _, unit := range units {
		text, _ := os.ReadFile(unit) // systemd cannot read it either
		if _, rest, ok := strings.Cut(string(text), "\nWhere="); ok {
			point, _, _ := strings.Cut(rest, "\n")
			points = append(points, filepath.Clean(strings.TrimSpace(point)))
		}
	}
	return points
}

func isWithin(path, folder string) bool { return strings.HasPrefix(path+"/", folder+"/") }

// resolved follows the links in as much of an absolute path as exists.
func resolved(path string) string {
	if real, err := filepath.EvalSymlinks(path); err == nil {
		return real
	} else if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolved(parent), filepath.Base(path))
	}
	return path
}
