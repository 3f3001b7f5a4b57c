package lab

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// Process is a process on one of the lab's nodes.
type Process struct {
	PID  int
	Args []string
}

// Processes lists what runs on a node, slurmd included. The lab's /proc shows
// only what the lab started.
func (c *Cluster) Processes(node string) (found []Process) {
	// A recorder may have a mount namespace of its own, so the host name's tells.
	namespace := func(pid int) string {
		name, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/uts", pid)) // "" once it has ended
		return name
	}
	dirs, _ := filepath.Glob("/proc/[0-9]*") // the pattern is sound
	own := namespace(c.slurmd[node])
	for _, dir := range dirs {
		pid, _ := strconv.Atoi(filepath.Base(dir))
		if args, _ := os.ReadFile(dir + "/cmdline"); len(args) > 0 && namespace(pid) == own {
			found = append(found, Process{pid, strings.Split(strings.TrimRight(string(args), "\x00"), "\x00")})
		}
	}
	return found
}

// KillNode ends everything on a node at once, and tells Slurm what it would
// conclude after SlurmdTimeout.
func (c *Cluster) KillNode(node string) error {
	var err error
	doomed := c.Processes(node)
	// Stopped first, so that none sees another die.
	for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL} {
		for _, p := range doomed {
			if killErr := syscall.Kill(p.PID, signal); !errors.Is(killErr, syscall.ESRCH) {
				err = errors.Join(err, killErr)
			}
		}
	}
	_, downErr := c.slurm(Root, "scontrol", "update", "NodeName="+node, "State=DOWN", "Reason=Not responding")
	return errors.Join(err, downErr)
}

// BootNode starts a killed node, with its disk as it was left and a new boot id.
func (c *Cluster) BootNode(node string) error {
	c.ended.Store(nil)
	if err := c.startNode(node); err != nil {
		return err
	}
	// Under ReturnToService=2 its registration brings it back.
	if err := c.awaitIdle(); err != nil {
		return err
	}
	const id = "/proc/sys/kernel/random/"
	_, err := c.succeed(Command{Node: node, Args: []string{"sh", "-ec", `cat $0/uuid >$1; mount --bind $1 $0/boot_id`, id, localDir + "/boot_id"}})
	return err
}
