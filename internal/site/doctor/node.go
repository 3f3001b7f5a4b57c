package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/base/version"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
	"github.com/jobcrash/jobcrash/internal/storage/catalog"
)

// node is what several checks need to know. None of them changes it.
type node struct {
	host, role string
	root       bool
	prefix     string // where this jobcrash is installed

	configPath string
	config     *config.Config // nil if configErr is set
	configErr  error
	catalog    func() (*catalog.Catalog, error)

	slurm    *slurmConf // nil if slurmErr is set
	slurmErr error
	release  string // such as 22.05.8, or empty
}

func examine(ctx context.Context, opts Options) *node {
	host, _ := os.Hostname() // fails on no supported system
	n := &node{host: slurm.ShortHost(host), role: opts.Role, root: os.Geteuid() == 0, prefix: version.Prefix(), catalog: opts.Catalog}
	n.configPath, _ = filepath.Abs(opts.ConfigPath)
	n.config, n.configErr = config.Load(opts.ConfigPath)
	n.slurm, n.slurmErr = findSlurmConf(ctx)
	if n.role == "" {
		if n.role = Login; n.slurm != nil && n.slurm.runsJobsOn(n.host) {
			n.role = Compute
		}
	}
	if n.slurm != nil {
		n.release = slurmRelease(ctx, n.role)
	}
	return n
}

// cluster is the folder of the store in which this node's epilog writes.
func (n *node) cluster() string { return cmp.Or(n.slurm.cluster(), n.config.Cluster) }

// Cluster returns the store's name for the cluster that Slurm's configuration on this host
// names, or "" if there is none.
func Cluster(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	conf, _ := findSlurmConf(ctx) // nil on a host without Slurm
	return conf.cluster()
}

// otherConfig returns a warning or a failure if a component of jobcrash reads the configuration at
// path, and that is not the one being examined.
func (n *node) otherConfig(who, path string) (Result, bool) {
	theirs, err := os.Stat(path)
	if ours, _ := os.Stat(n.configPath); path == n.configPath || err == nil && os.SameFile(theirs, ours) {
		return Result{}, false
	}
	if _, err := config.Load(path); err != nil && !errors.Is(err, fs.ErrPermission) {
		return say(Fail, "%s reads another configuration, which is unusable: %v", who, err).fix("name %s there", n.configPath), true
	}
	return say(Warn, "%s reads %s, but these checks are of %s", who, path, n.configPath).
		fix("give the plugin, the Epilog and doctor the same file"), true
}

// configFlag returns the file that jobcrash reads when Slurm or the kernel runs it with args.
func configFlag(args []string) string {
	for i, arg := range args {
		if path, ok := strings.CutPrefix(arg, "--config="); ok {
			return path
		} else if path, ok := strings.CutPrefix(arg, "JOBCRASH_CONFIG="); ok {
			return path
		} else if arg == "--config" && i+1 < len(args) {
			return args[i+1]
		}
	}
	return config.DefaultPath
}

func owner(info fs.FileInfo) uint32 { return info.Sys().(*syscall.Stat_t).Uid }

// writableByOthers returns a warning if someone but root can change a file that root obeys.
func writableByOthers(paths ...string) (Result, bool) {
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && (owner(info) != 0 || info.Mode()&0o022 != 0) {
			return say(Warn, "%s has owner %d and mode %04o; whoever can change it can act as root", path, owner(info), info.Mode().Perm()).
				fix("chown root %[1]s; chmod go-w %[1]s", path), true
		}
	}
	return Result{}, false
}

func runnable(path string) error {
	info, err := os.Stat(path)
	if err == nil && (!info.Mode().IsRegular() || info.Mode()&0o111 == 0) {
		return fmt.Errorf("%s is not executable", path)
	}
	return err
}

// findProgram also searches the usual places, since Slurm gives a health check no PATH.
// It returns the name alone if the program is in none.
func findProgram(name string) string {
	dirs := append(filepath.SplitList(os.Getenv("PATH")), "/usr/local/bin", "/usr/bin", "/usr/local/sbin", "/usr/sbin")
	dir := lists.Find(dirs, func(dir string) bool { return filepath.IsAbs(dir) && runnable(filepath.Join(dir, name)) == nil })
	return filepath.Join(dir, name)
}

func command(ctx context.Context, name string, args ...string) *exec.Cmd {
	if !filepath.IsAbs(name) {
		name = findProgram(name)
	}
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.WaitDelay = "/", time.Second
	return cmd
}

// output runs cmd. An error holds what the program complained of.
func output(cmd *exec.Cmd) (string, error) {
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) > 0 {
		err = errors.New(strings.TrimSpace(string(exit.Stderr)))
	} else if err != nil {
		err = fmt.Errorf("%s: %w", filepath.Base(cmd.Path), err)
	}
	return strings.TrimSpace(string(out)), err
}
