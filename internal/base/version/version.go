// Package version names this build. Parts carry it, so that a reader knows
// what wrote them.
package version

import (
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
)

const unset = "devel"

// Version is set by the linker, or else by Resolve.
var Version = unset

// Resolve names a build that the Makefile did not make, such as go install's.
func Resolve() {
	if Version != unset {
		return
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		Version = info.Main.Version
	}
}

// Prefix returns the folder in whose bin this program lies.
func Prefix() string {
	self, err := os.Executable()
	if err != nil {
		return "/usr/local"
	}
	return filepath.Dir(filepath.Dir(self))
}

// PluginIn returns the path of the SPANK plugin under a prefix.
func PluginIn(prefix string) string { return filepath.Join(prefix, "lib/jobcrash/spank_jobcrash.so") }

// SlurmOf returns the release, such as 22.05.8, whose headers a plugin was built
// with. It reads the number that Slurm itself checks, and loads nothing.
func SlurmOf(plugin string) (string, error) {
	f, err := elf.Open(plugin)
	if errors.As(err, new(*fs.PathError)) {
		return "", err
	} else if err != nil {
		return "", fmt.Errorf("%s is not a plugin: %w", plugin, err)
	}
	defer f.Close()
	symbols, _ := f.DynamicSymbols() // with none, none matches
	for _, s := range symbols {
		if s.Name != "plugin_version" || int(s.Section) >= len(f.Sections) {
			continue
		}
		var word [4]byte
		section := f.Sections[s.Section]
		if section.ReaderAt == nil {
			break
		}
		if _, err := section.ReadAt(word[:], int64(s.Value-section.Addr)); err == nil {
			n := f.ByteOrder.Uint32(word[:])
			return fmt.Sprintf("%d.%02d.%d", n>>16&0xff, n>>8&0xff, n&0xff), nil
		}
	}
	return "", fmt.Errorf("%s is not a plugin: it names no Slurm version", plugin)
}
