// Package coredump reads systemd-coredump's configuration, to tell which cores it
// keeps whole and who may read them.
package coredump

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/jobcrash/jobcrash/internal/base/lazy"
)

// Setting is a value of coredump.conf.
type Setting struct {
	Key, Value string
	File       string // "" for systemd's own default
}

func (s Setting) String() string {
	if s.File == "" {
		return s.Key + "=" + s.Value + " (systemd's default)"
	}
	return s.Key + "=" + s.Value + " in " + s.File
}

// Bytes is the value of a size.
func (s Setting) Bytes() uint64 {
	size, _ := parseSize(s.Value) // Read keeps only values that systemd accepts
	return size
}

// Config holds the settings that decide what becomes of a core.
type Config struct {
	// Storage must be "external" for a core to become a file.
	Storage Setting
	// A core is cut at the larger of these, and deleted if its file exceeds ExternalSizeMax.
	ProcessSizeMax, ExternalSizeMax Setting
	// Unread names a file or a folder that this user cannot read. The settings may then be others.
	Unread error

	release int
}

// Stores reports whether any core becomes a file.
func (c Config) Stores() bool { return c.Storage.Value == "external" }

// Cut returns the setting at which a core is cut.
func (c Config) Cut() Setting {
	if c.ProcessSizeMax.Bytes() > c.ExternalSizeMax.Bytes() {
		return c.ProcessSizeMax
	}
	return c.ExternalSizeMax
}

// Withholds reports whether a user may not read their own cores. systemd keeps
// these ids for its dynamic users and for nobody, and those below 1000 for daemons.
func Withholds(uid uint32) bool {
	return uid > 0 && uid < 1000 || uid >= 61184 && uid <= 65519 || uid == 65534
}

// folders are in the order in which their files hide others of the same name.
var folders = []string{"etc/systemd", "run/systemd", "usr/local/lib/systemd", "usr/lib/systemd", "lib/systemd"}

// Read applies the main file and then the drop-ins, in a file system that starts at /.
// The comments in a distribution's file are no guide: Debian 12's say 2G where 32G holds.
func Read(root fs.FS) Config {
	release, size := installedRelease(root), "32G"
	if release < 251 {
		size = "2G"
	}
	c := Config{Setting{"Storage", "external", ""}, Setting{"ProcessSizeMax", size, ""}, Setting{"ExternalSizeMax", size, ""}, nil, release}
	dropIns, hasMain := map[string]string{}, false
	for i, folder := range folders {
		if !hasMain && (i == 0 || release >= 256) {
			hasMain = c.apply(root, folder+"/coredump.conf")
		}
		dir := folder + "/coredump.conf.d"
		files, err := fs.ReadDir(root, dir)
		c.noteUnread(dir, err)
		for _, file := range files {
			if name := file.Name(); dropIns[name] == "" && name[0] != '.' && path.Ext(name) == ".conf" {
				dropIns[name] = dir + "/" + name
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(dropIns)) {
		c.apply(root, dropIns[name])
	}
	return c
}

var libraryName = lazy.Regexp(`libsystemd-shared-(\d+)`)

// installedRelease returns systemd's version, or 0.
func installedRelease(root fs.FS) (release int) {
	for _, folder := range []string{"usr/lib/systemd", "usr/lib64/systemd", "usr/lib/*-linux-*/systemd", "lib/systemd"} {
		files, _ := fs.Glob(root, folder+"/libsystemd-shared-*.so") // the pattern is sound
		for _, file := range files {
			if match := libraryName().FindStringSubmatch(file); match != nil {
				number, _ := strconv.Atoi(match[1])
				release = max(release, number)
			}
		}
	}
	return release
}

func (c *Config) noteUnread(name string, err error) {
	if errors.Is(err, fs.ErrPermission) && c.Unread == nil {
		c.Unread = fmt.Errorf("/%s is closed to this user", name)
	}
}

// logicalLines drops the comments, and joins a line that ends in a backslash to the next.
func logicalLines(text string) []string {
	lines := slices.DeleteFunc(strings.Split(strings.TrimPrefix(text, "\ufeff"), "\n"), func(line string) bool {
		return strings.IndexAny(strings.TrimSpace(line), "#;") == 0
	})
	return strings.Split(strings.NewReplacer("\\\n", " ", "\\\r\n", " ").Replace(strings.Join(lines, "\n")+"\n"), "\n")
}

// apply reports whether the file could be read. Like systemd, it ignores a bad value.
func (c *Config) apply(root fs.FS, file string) bool {
	text, err := fs.ReadFile(root, file)
	c.noteUnread(file, err)
	section := ""
	for _, line := range logicalLines(string(text)) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "[") {
			section = line
		}
		key, value, _ := strings.Cut(line, "=")
		s := Setting{strings.TrimSpace(key), strings.TrimSpace(value), "/" + file}
		switch _, isSize := parseSize(s.Value); {
		case section != "[Coredump]":
		case s.Key == c.Storage.Key && slices.Contains([]string{"none", "external", "journal"}, s.Value):
			c.Storage = s
		case s.Value == infinity && (s.Key != c.ExternalSizeMax.Key || c.release < 250): // EL8 has no such value
		case s.Key == c.ProcessSizeMax.Key && isSize:
			c.ProcessSizeMax = s
		case s.Key == c.ExternalSizeMax.Key && isSize:
			c.ExternalSizeMax = s
		}
	}
	return err == nil
}

const infinity = "infinity"

var sizeTerm = lazy.Regexp(`^\+?(\d+(?:\.\d*)?)\s*([BKMGTPE]?)\s*`)

// parseSize reads a sum such as "1G 512M", in powers of 1024. Each unit must be smaller than the one before.
func parseSize(text string) (uint64, bool) {
	if text == infinity {
		return math.MaxUint64, true
	}
	var sum float64
	for rest, units := text, "BKMGTPE"; rest != ""; {
		term := sizeTerm().FindStringSubmatch(rest)
		if term == nil || units == "" || !strings.Contains(units, term[2]) {
			return 0, false
		}
		number, _ := strconv.ParseFloat(term[1], 64) // one that is too large is infinite
		units = units[:strings.Index(units, term[2])]
		sum, rest = sum+math.Ldexp(number, 10*len(units)), rest[len(term[0]):]
	}
	return uint64(sum), text != "" && sum < math.MaxUint64
}
