package cores_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/jobcrash/jobcrash/test/coretest"
	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/lab/vm"
	"github.com/jobcrash/jobcrash/test/probe"
)

// useSystemd runs the real systemd-coredump. The VM has no systemd, so the test
// starts the service for each connection, as the socket unit would.
func useSystemd(t *testing.T) {
	tools, err := vm.ToolCache()
	check(t, err)
	const handler = "/run/systemd/systemd-coredump"
	unpacked := filepath.Join(tools, "systemd-coredump")
	_, err = os.Stat(unpacked)
	check(t, err)
	coretest.Write(t, handler, fmt.Appendf(nil,
		"#!/bin/sh\nLISTEN_PID=$$ LD_LIBRARY_PATH=%[1]s exec %[1]s/systemd-coredump \"$@\"\n", unpacked))
	listener, err := net.ListenUnix("unixpacket", &net.UnixAddr{Name: "/run/systemd/coredump"})
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			connection, err := listener.AcceptUnix()
			if err != nil {
				return
			}
			socket, _ := connection.File() // without it there is no core, which fails the test
			service := exec.Command(handler)
			service.Env, service.ExtraFiles = []string{"LISTEN_FDS=1"}, []*os.File{socket}
			_ = service.Run() // it ends by failing to reach the journal
			socket.Close()
			connection.Close()
		}
	}()
	sysctl(t, "kernel.core_pattern", "|"+handler+" %P %u %g %s %t %c %h %d")
	sysctl(t, "kernel.core_pipe_limit", "16")
}

func TestSystemdCoredump(t *testing.T) {
	lab.Long(t)
	l := lab.Use(t)
	configure(l, "full_cores = 1")
	useSystemd(t)
	job := submit(l, "srun "+crasher(l)+" 4", "--ntasks=2")
	wantStacks(t, probe.Show(t, l, job), 2)
	if full, slim := archivedCores(t, l, job, 4*mib); full != 1 || slim != 1 {
		t.Errorf("%d full and %d slim cores", full, slim)
	}
	if stored := glob(t, "/var/lib/systemd/coredump/core.crash.*.zst"); len(stored) != 2 {
		t.Errorf("systemd's store has %q", stored)
	}
}
