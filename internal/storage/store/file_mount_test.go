//go:build linux

package store

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestStoreOnAMissingMountIsUnavailable(t *testing.T) {
	const fstab, unit = "etc/fstab", "etc/systemd/system/shared.mount"
	for name, c := range map[string]struct {
		file, plan, mounted, dir string
		missing                  bool
	}{
		"missing":         {fstab, "nas:/x @/shared nfs nofail 0 0\n", "/", "@/shared/jobcrash", true},
		"mounted":         {fstab, "nas:/x @/shared/ nfs nofail 0 0\n", "@/shared", "@/shared/jobcrash", false},
		"the point":       {fstab, "nas:/x @/shared nfs\n", "@/shared2", "@/shared", true},
		"by a link":       {fstab, "nas:/x @/shared nfs\n", "/", "@/link/jobcrash", true},
		"a linked point":  {fstab, "nas:/x @/link nfs\n", "@/shared", "@/link/jobcrash", false},
		"a space":         {fstab, `nas:/x @/a\040b nfs`, "/", "@/a b/jobcrash", true},
		"another's point": {fstab, "/dev/a / ext4\nnas:/x @/share nfs\n#nas:/y @/shared nfs\n", "/", "@/shared/jobcrash", false},
		"a unit":          {unit, "[Mount]\nWhere=@/shared\n", "/", "@/shared/jobcrash", true},
	} {
		root := resolved(t.TempDir())
		at := strings.NewReplacer("@", root).Replace
		for file, text := range map[string]string{c.file: c.plan, "proc/self/mounts": "x " + c.mounted + " nfs rw 0 0\n", "shared/other": ""} {
			path := filepath.Join(root, file)
			must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(at(text)), 0o644)))
		}
		must(t, os.Symlink("shared", root+"/link"))
		if err := checkMounted(root, at(c.dir)); errors.Is(err, ErrUnavailable) != c.missing {
			t.Errorf("%s: %v", name, err)
		}
	}
}
