//go:build linux

package epilog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"os/user"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/jobcrash/jobcrash/internal/base/metrics"
)

// notify runs the site's command, if there is one. Its variables come from Slurm, and its input from the user's worker.
func (n *node) notify(event string, e ending, name string, verdict []byte) {
	if len(n.cfg.Notify.Command) == 0 {
		return
	}
	defer n.publish()
	n.counters.Add(metrics.Notifications, 1)
	err := n.runCommand(append(verdict, '\n'), []string{
		"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
		"JOBCRASH_EVENT=" + event, "JOBCRASH_CLUSTER=" + e.Job.Cluster, "JOBCRASH_JOB=" + name,
		fmt.Sprint("JOBCRASH_JOB_ID=", e.Job.ID), fmt.Sprint("JOBCRASH_UID=", e.Job.UID), "JOBCRASH_USER=" + e.Job.User,
	})
	if err != nil {
		n.log.Error("notify.command failed", "job", e.Job.ID, "event", event, "error", err)
		n.counters.Add(metrics.NotifyFailures, 1)
		return
	}
	n.log.Info("notify.command ran", "job", e.Job.ID, "event", event)
}

func (n *node) runCommand(input []byte, env []string) error {
	settings := n.cfg.Notify
	ctx, cancel := context.WithTimeout(context.Background(), time.Duration(settings.Timeout))
	defer cancel()
	account, err := lookUpAccount(ctx, settings.User)
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, settings.Command[0], settings.Command[1:]...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = "/", env, &syscall.SysProcAttr{Setsid: true, Credential: account}
	said := &boundedBuffer{limit: 500}
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = bytes.NewReader(input), said, said, time.Second
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	// A mailer may leave a child behind to deliver.
	if err = cmd.Run(); err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return nil
	} else if ctx.Err() != nil {
		err = fmt.Errorf("it took longer than notify.timeout, %s", settings.Timeout)
	}
	return fmt.Errorf("%w %s", err, bytes.TrimSpace(said.data))
}

// askID runs id, since a static binary cannot ask a directory service.
func askID(ctx context.Context, flag, account string) []string {
	out, _ := exec.CommandContext(ctx, "/usr/bin/id", flag, "--", account).Output() // nothing, for no such user
	return strings.Fields(string(out))
}

func lookUpAccount(ctx context.Context, name string) (*syscall.Credential, error) {
	var ids []uint32
	for _, text := range append(askID(ctx, "-u", name), askID(ctx, "-G", name)...) {
		if id, err := strconv.ParseUint(text, 10, 32); err == nil {
			ids = append(ids, uint32(id))
		}
	}
	if len(ids) < 2 {
		return nil, fmt.Errorf("notify.user is %q, and this node has no such account", name)
	}
	return &syscall.Credential{Uid: ids[0], Gid: ids[1], Groups: ids[1:]}, nil
}

// userName returns "" for a uid that has none on this node.
func userName(ctx context.Context, uid uint32) string {
	if u, err := user.LookupId(fmt.Sprint(uid)); err == nil {
		return u.Username
	}
	return strings.Join(askID(ctx, "-nu", fmt.Sprint(uid)), " ")
}
