package lab

import (
	"context"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

// commandLimit turns a hung command into an error that names it.
const commandLimit = 10 * time.Minute

// Command is a program to run in the lab.
type Command struct {
	Args  []string // looked up on the lab's PATH, which has Slurm and jobcrash
	User  User     // root unless set
	Node  string   // the login node unless set
	Dir   string   // the user's home unless set
	Env   []string // added to a small login environment
	Stdin string
}

// Output is what a command printed and how it ended.
type Output struct {
	Stdout, Stderr string
	Status         int // 128 plus the number of a fatal signal
}

func environment(u User) []string {
	path := Prefix + "/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	if prefix := slurmPrefix(); prefix != "/usr" {
		path = prefix + "/bin:" + path
	}
	return []string{
		"PATH=" + path, "HOME=" + u.Home(), "USER=" + u.Name, "LOGNAME=" + u.Name,
		"SHELL=/bin/bash", "LANG=C.UTF-8", "SLURM_CONF=" + slurmConfFile,
	}
}

// Cmd prepares a command for a caller that wants to start it in the background
// or connect its streams. It has the limits of a usual login: no cores and 1024
// open files, both soft.
func (c *Cluster) Cmd(ctx context.Context, command Command) *exec.Cmd {
	u, dir := command.User, command.Dir
	if u == (User{}) {
		u = Root
	}
	if dir == "" {
		dir = u.Home()
	}
	argv := []string{"prlimit", "--core=0:", "--nofile=1024:", "nsenter"}
	if command.Node != "" {
		argv = append(argv, "--target", strconv.Itoa(c.slurmd[command.Node]), "--mount", "--uts")
	}
	argv = append(argv, "--setuid", strconv.Itoa(u.UID), "--setgid", strconv.Itoa(u.GID), "env", "--chdir", dir)
	cmd := exec.CommandContext(ctx, argv[0], append(argv[1:], command.Args...)...)
	cmd.Env = append(environment(u), command.Env...)
	if command.Stdin != "" {
		cmd.Stdin = strings.NewReader(command.Stdin)
	}
	return cmd
}

// Exec runs a command to its end. A non-zero status is not an error.
func (c *Cluster) Exec(command Command) (Output, error) {
	ctx, cancel := context.WithTimeout(context.Background(), commandLimit)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := c.Cmd(ctx, command)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, 10*time.Second
	status, err := exitStatus(cmd.Run())
	if ctx.Err() != nil {
		err = ctx.Err()
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", strings.Join(command.Args, " "), err)
	}
	return Output{stdout.String(), stderr.String(), status}, err
}

// succeed runs a command that has to exit 0, and returns its standard output.
func (c *Cluster) succeed(command Command) (string, error) {
	out, err := c.Exec(command)
	if err == nil && out.Status != 0 {
		err = fmt.Errorf("%s: exit status %d: %s", strings.Join(command.Args, " "), out.Status, out.Stderr)
	}
	return out.Stdout, err
}

func (c *Cluster) slurm(u User, args ...string) (string, error) {
	return c.succeed(Command{User: u, Args: args})
}
