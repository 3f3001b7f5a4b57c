package lab

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/jobcrash/jobcrash/test/lab/vm"
)

// The lab's files have the same paths in every run. They exist only in its
// mount namespace, over a private /run and an overlay on /etc.
const (
	root     = "/run/lab"
	localDir = root + "/local" // a different folder on each node

	// Prefix is where jobcrash is installed.
	Prefix = root + "/prefix"
	// ConfigFile is jobcrash's configuration, at its default path.
	ConfigFile = "/etc/jobcrash/jobcrash.toml"
	// EpilogFile is the script that Slurm runs as its Epilog.
	EpilogFile = "/etc/slurm/epilog"
	// CredentialsFile holds the S3 keys. Users can read it.
	CredentialsFile = "/etc/jobcrash/credentials"
	// NodeSpool is the spool as each node sees it. Tests use Cluster.Spool.
	NodeSpool = localDir + "/spool"
)

// User is an account in the lab.
type User struct {
	Name     string
	UID, GID int
}

// The lab's accounts. Their ids are above those of ordinary users, and below those
// that systemd takes for its own, whose cores it lets nobody read.
var (
	Root  = User{Name: "root"}
	User1 = User{"user1", 60901, 60901}
	User2 = User{"user2", 60902, 60902}
)

// Home is the user's home directory, which both nodes see.
func (u User) Home() string { return filepath.Join(root, "home", u.Name) }

// furnish turns fresh namespaces or a fresh VM into the cluster's login node.
func furnish(opts Options) error {
	unix.Umask(0o022)
	steps := []func() error{
		func() error { return mountFiles(opts) },
		addUsers,
		addNetwork,
		func() error { return os.Setenv("TMPDIR", root+"/tmp") },
	}
	if vm.Inside() {
		steps = append(steps, func() error { return shell(cgroupModes[opts.Cgroups].mount) })
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func mountFiles(opts Options) error {
	return shell(`
		mount --make-rprivate /
		mount -t proc proc /proc
		mount -t tmpfs -o mode=755 tmpfs /run
		mount -t tmpfs tmpfs /dev/shm
		mkdir /run/etc /run/etc.work /run/munge "$1"
		mount -t overlay -o lowerdir=/etc,upperdir=/run/etc,workdir=/run/etc.work overlay /etc
		rm -rf /etc/slurm /etc/jobcrash
		mkdir /etc/slurm /etc/jobcrash
		mkdir "$2/root"
		mount --bind "$2/root" "$1"
		cd "$1"
		mkdir home local log munge programs s3 slurmctld work
		mkdir -m 1777 tmp
		if [ "$4" = false ]; then cp -R "$3/prefix" prefix; fi`,
		root, os.Getenv(scratchVar), os.Getenv(stagingVar), fmt.Sprint(opts.WithoutJobcrash))
}

func addUsers() error {
	passwd := "root:x:0:0::" + Root.Home() + ":/bin/bash\nnobody:x:65534:65534::/nonexistent:/usr/sbin/nologin\n"
	group := "root:x:0:\nnogroup:x:65534:\n"
	for _, u := range []User{User1, User2} {
		passwd += fmt.Sprintf("%s:x:%d:%d::%s:/bin/bash\n", u.Name, u.UID, u.GID, u.Home())
		group += fmt.Sprintf("%s:x:%d:\n", u.Name, u.GID)
	}
	for _, u := range []User{Root, User1, User2} {
		if err := errors.Join(os.Mkdir(u.Home(), 0o755), os.Chown(u.Home(), u.UID, u.GID)); err != nil {
			return err
		}
	}
	return errors.Join(
		replaceFile("/etc/passwd", passwd, 0o644),
		replaceFile("/etc/group", group, 0o644),
		replaceFile("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n", 0o644))
}

// addNetwork gives each node an address. With 127.0.0.1 alone getaddrinfo takes
// IPv4 for unconfigured, and Slurm retries its look-ups for minutes.
func addNetwork() error {
	hosts := "127.0.0.1 localhost login\n"
	script := "ip link set lo up\n"
	for i, node := range Nodes {
		address := fmt.Sprintf("127.0.0.%d", 11+i)
		hosts += address + " " + node + "\n"
		script += "ip address add " + address + "/8 dev lo\n"
	}
	return errors.Join(shell(script), unix.Sethostname([]byte("login")), replaceFile("/etc/hosts", hosts, 0o644))
}

// shell runs a script as root and stops at its first failing command.
func shell(script string, args ...string) error {
	out, err := exec.Command("sh", append([]string{"-ec", script, "lab"}, args...)...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}

// replaceFile writes by rename, so that no reader sees half a file and no link
// is followed out of the overlay.
func replaceFile(path, text string, mode os.FileMode) error {
	if err := os.WriteFile(path+".new", []byte(text), mode); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
