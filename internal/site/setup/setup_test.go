//go:build linux

package setup

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/internal/base/config"
)

const (
	storeLine = "store = 'file:///shared'\n"
	systemd   = "|/usr/lib/systemd/systemd-coredump %P %u %g %s %t %c %h"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(text), 0o644))
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

// newHost is a folder that stands for a machine, with contrib's files installed.
func newHost(t *testing.T, configuration, pattern string) (Host, *strings.Builder) {
	root, err := os.MkdirTemp("", "") // a test's name would make the pattern too long
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(root)) })
	out := new(strings.Builder)
	h := Host{Prefix: root + "/opt", Root: root, Out: out}
	for _, name := range []string{"epilog.sh", sysctlName} {
		write(t, h.Prefix+"/share/jobcrash/"+name, read(t, "../../../contrib/"+name))
	}
	write(t, h.kernelFile(patternKey), pattern+"\n")
	write(t, h.kernelFile("kernel.core_pipe_limit"), "0\n")
	write(t, root+"/etc/j.toml", configuration)
	return reload(t, h), out
}

func reload(t *testing.T, h Host) Host {
	var err error
	h.Config, err = config.Load(h.Root + "/etc/j.toml")
	must(t, err)
	return h
}

func TestOtherCoresGoWhereTheyWent(t *testing.T) {
	example := read(t, "../../../contrib/jobcrash.toml")
	for name, c := range map[string]struct{ configuration, pattern, want string }{
		"the default":         {storeLine, "core", "core"},
		"no table":            {strings.TrimSpace(storeLine), systemd, systemd},
		"the example":         {storeLine + example, systemd, systemd},
		"DOS line ends":       {strings.ReplaceAll(storeLine+example, "\n", "\r\n"), systemd, systemd},
		"dotted keys":         {storeLine + "capture.notice = false\n[upload]\n", `/cores/"a\b".%p`, `/cores/"a\b".%p`},
		"no cores":            {storeLine, "", "|/bin/true"},
		"the site has chosen": {storeLine + "[capture]\nearlier_pattern = '/c/%p'\n", systemd, "/c/%p"},
	} {
		t.Run(name, func(t *testing.T) {
			h, _ := newHost(t, c.configuration, c.pattern)
			for range 2 {
				must(t, h.Node(t.Context()))
				h = reload(t, h)
				pattern, _ := h.pattern()
				if want := "|/usr/local/bin/jobcrash core --config=" + h.Config.Path + " %P %I %u %g %d %s %t %c"; pattern != want ||
					!strings.Contains(read(t, h.sysctlFile()), want) || read(t, h.kernelFile("kernel.core_pipe_limit")) != "1024\n" {
					t.Fatalf("the pattern is %q, and the file:\n%s", pattern, read(t, h.sysctlFile()))
				}
			}
			must(t, h.Remove())
			if pattern, _ := h.pattern(); pattern != c.want {
				t.Errorf("after removal the pattern is %q, want %q", pattern, c.want)
			}
			if _, err := os.Stat(h.sysctlFile()); err == nil {
				t.Error("the handler would be back after a reboot")
			}
		})
	}
}

func TestPatternThatCannotBePassedOnStays(t *testing.T) {
	for configuration, pattern := range map[string]string{
		storeLine: "@/run/systemd/coredump",
		storeLine + "capture = {notice = false}\n": systemd,
	} {
		h, _ := newHost(t, configuration, pattern)
		err := h.Node(t.Context())
		if now, _ := h.pattern(); err == nil || now != pattern || read(t, h.Config.Path) != configuration {
			t.Errorf("%q: got %v, and the pattern is %q", pattern, err, now)
		}
	}
}

func TestWhatWouldTakeThePatternBackIsNamed(t *testing.T) {
	h, out := newHost(t, storeLine, "|/usr/share/apport/apport %p")
	write(t, h.Root+"/etc/sysctl.d/99-site.conf", "kernel.core_pattern=/cores/%p\n")
	write(t, h.Root+"/usr/lib/sysctl.d/50-coredump.conf", "kernel.core_pattern="+systemd+"\n")
	must(t, h.Node(t.Context()))
	if text := out.String(); !strings.Contains(text, "99-site.conf sets") || !strings.Contains(text, "apport sets") || strings.Contains(text, "50-coredump") {
		t.Error(text)
	}
}

func TestUsersGetTheConfigurationAndNotTheKeys(t *testing.T) {
	h, _ := newHost(t, storeLine, "core")
	keys := h.Root + "/etc/keys"
	h.Config.S3.CredentialsFile = keys
	write(t, keys, "")
	write(t, h.Root+"/etc/epilog.sh", "the site's")
	must(t, os.Chmod(keys, 0o644))
	must(t, os.Chmod(h.Config.Path, 0o600))
	must(t, h.Node(t.Context()))
	for path, want := range map[string]os.FileMode{h.Config.Path: 0o644, keys: 0o640} {
		info, err := os.Stat(path)
		if must(t, err); info.Mode() != want {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
	}
	if read(t, h.Root+"/etc/epilog.sh") != "the site's" {
		t.Error("the site's script was replaced")
	}
}

// The real systemctl works on the host's folder, where nothing can be started.
func TestTimerIsEnabled(t *testing.T) {
	systemctl, err := exec.LookPath("systemctl")
	must(t, err)
	h, _ := newHost(t, storeLine, "core")
	for _, unit := range []string{"jobcrash-upload.service", "jobcrash-upload.timer"} {
		text := read(t, "../../../contrib/systemd/"+unit)
		write(t, h.Prefix+"/lib/systemd/system/"+unit, text)
		write(t, h.Root+h.Prefix+"/lib/systemd/system/"+unit, text)
	}
	write(t, h.Root+"/run/systemd/system/booted", "")
	write(t, h.Root+"/bin/systemctl", fmt.Sprintf("#!/bin/sh\nif [ $1 = restart ]; then echo $2 >%s/started; else exec %s --root=%[1]s \"$@\"; fi\n", h.Root, systemctl))
	must(t, os.Chmod(h.Root+"/bin/systemctl", 0o755))
	t.Setenv("PATH", h.Root+"/bin")
	must(t, h.Node(t.Context()))
	must(t, h.Node(t.Context()))
	for _, link := range []string{"timers.target.wants/jobcrash-upload.timer", "jobcrash-upload.service"} {
		_, err := os.Lstat(h.Root + "/etc/systemd/system/" + link)
		must(t, err)
	}
	if started := read(t, h.Root+"/started"); started != "jobcrash-upload.timer\n" {
		t.Errorf("started %q", started)
	}
}
