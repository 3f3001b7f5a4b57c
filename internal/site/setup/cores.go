//go:build linux

package setup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/base/corepattern"
	"github.com/jobcrash/jobcrash/internal/base/lazy"
)

const (
	sysctlName = "60-jobcrash.conf"
	patternKey = "kernel.core_pattern"
	// longestPattern is where the kernel silently cuts one.
	longestPattern = 127
)

var sysctlLine = lazy.Regexp(`(?m)^[ \t]*-?(kernel[./]\w+)[ \t]*=[ \t]*(.*)$`)

func (h Host) sysctlFile() string { return filepath.Join(h.Root, "etc/sysctl.d", sysctlName) }

func (h Host) kernelFile(key string) string {
	return filepath.Join(h.Root, "proc/sys", strings.ReplaceAll(key, ".", "/"))
}

func (h Host) pattern() (string, error) {
	text, err := os.ReadFile(h.kernelFile(patternKey))
	return strings.TrimSuffix(string(text), "\n"), err
}

// handleCores makes jobcrash the kernel's core handler, now and from each boot on.
func (h Host) handleCores() error {
	present, err := h.pattern()
	if err != nil {
		return err
	}
	text, err := h.example(sysctlName)
	if err != nil {
		return err
	}
	if h.Config.Path != config.DefaultPath {
		text = strings.Replace(text, " core %P", " core --config="+h.Config.Path+" %P", 1)
	}
	settings := sysctlLine().FindAllStringSubmatch(text, -1)
	for _, s := range settings {
		if len(s[2]) > longestPattern {
			return fmt.Errorf("the kernel would cut %q at %d bytes; give jobcrash or its configuration a shorter path", s[2], longestPattern)
		}
	}
	if err := h.rememberPattern(present); err != nil {
		return fmt.Errorf("%s stays as it is, since jobcrash could not pass other cores on to %q: %w", patternKey, present, err)
	}
	for _, s := range settings {
		if err := os.WriteFile(h.kernelFile(s[1]), []byte(s[2]+"\n"), 0); err != nil {
			return err
		}
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(h.sysctlFile()), 0o755), replace(h.sysctlFile(), text, 0o644, nil)); err != nil {
		return err
	}
	h.say("made jobcrash the core handler, in %s", h.sysctlFile())
	for _, overrider := range h.overriders(present) {
		h.say("note: %s sets %s again at boot; stop it from doing so", overrider, patternKey)
	}
	return nil
}

// rememberPattern keeps the cores that are not jobs' going where they went, unless the
// site has chosen a place for them.
func (h Host) rememberPattern(present string) error {
	if present == "" {
		present = "|/bin/true"
	}
	if earlier := h.Config.Capture.EarlierPattern; earlier == present || earlier != config.Default().Capture.EarlierPattern ||
		corepattern.KindOf(present) == corepattern.Jobcrash {
		return nil
	}
	path, err := filepath.EvalSymlinks(h.Config.Path)
	if err != nil {
		return err
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	err = replace(path, withEarlierPattern(string(text), present), 0o644, func(draft string) error {
		if cfg, err := config.Load(draft); err != nil || cfg.Capture.EarlierPattern != present {
			return fmt.Errorf("set capture.earlier_pattern in %s yourself", h.Config.Path)
		}
		return nil
	})
	if err == nil {
		h.say("set capture.earlier_pattern to %q in %s; keep it there", present, h.Config.Path)
	}
	return err
}

var (
	captureTable = lazy.Regexp(`(?im)^[ \t]*\[[ \t]*capture[ \t]*\].*\n`)
	captureKey   = lazy.Regexp(`(?im)^[ \t]*capture[ \t]*\..*\n`)
)

// withEarlierPattern adds the key in the way that the file already writes its table.
func withEarlierPattern(text, pattern string) string {
	line := fmt.Sprintf("earlier_pattern = %q\n", pattern)
	if !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	if at := captureTable().FindStringIndex(text); at != nil {
		return text[:at[1]] + line + text[at[1]:]
	} else if at := captureKey().FindStringIndex(text); at != nil {
		return text[:at[0]] + "capture." + line + text[at[0]:]
	}
	return text + "\n[capture]\n" + line
}

// overriders lists the services and files that would set another pattern at the next boot.
func (h Host) overriders(present string) (found []string) {
	if strings.Contains(present, "apport") || strings.Contains(present, "abrt") {
		found = append(found, "the service of "+strings.Fields(strings.TrimPrefix(present, "|"))[0])
	}
	for _, glob := range []string{"etc/sysctl.conf", "etc/sysctl.d/*.conf", "usr/lib/sysctl.d/*.conf"} {
		files, _ := filepath.Glob(filepath.Join(h.Root, glob)) // the patterns are sound
		for _, file := range files {
			text, _ := os.ReadFile(file) // nor can sysctl read it
			for _, s := range sysctlLine().FindAllStringSubmatch(string(text), -1) {
				if strings.ReplaceAll(s[1], "/", ".") == patternKey && filepath.Base(file) > sysctlName {
					found = append(found, file)
				}
			}
		}
	}
	return found
}

// Remove gives the kernel its earlier core pattern back. Without that, a node from which
// jobcrash is deleted would lose every core.
func (h Host) Remove() error {
	if err := os.Remove(h.sysctlFile()); err == nil {
		h.say("removed %s", h.sysctlFile())
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if present, err := h.pattern(); err != nil || corepattern.KindOf(present) != corepattern.Jobcrash {
		return err
	}
	h.say("set %s back to %q", patternKey, h.Config.Capture.EarlierPattern)
	return os.WriteFile(h.kernelFile(patternKey), []byte(h.Config.Capture.EarlierPattern+"\n"), 0)
}
