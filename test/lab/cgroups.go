package lab

// Cgroups names the cgroup plugins that Slurm runs with.
type Cgroups string

// The cgroup modes. With plugins, Slurm enforces --mem by the OOM killer.
const (
	NoCgroups Cgroups = ""
	CgroupsV1 Cgroups = "v1"
	CgroupsV2 Cgroups = "v2"
)

type cgroupMode struct {
	mount      string // does in the VM what systemd would have done
	enterNode  string // runs in the shell that becomes the slurmd of node $1
	slurmConf  string
	cgroupConf string
}

// Slurm 22.05 misses the memory controller when it is the last one listed,
// hence pids. perf events need some controller enabled in the root.
const mountUnified = `
	mount -t cgroup2 cgroup2 /sys/fs/cgroup
	cd /sys/fs/cgroup
	mkdir system.slice
	for dir in . system.slice; do echo +memory +cpu +cpuset +pids >$dir/cgroup.subtree_control; done`

const cgroupPlugins = "ProctrackType=proctrack/cgroup\nTaskPlugin=task/cgroup\n"

var cgroupModes = map[Cgroups]cgroupMode{
	NoCgroups: {
		mount:     mountUnified,
		slurmConf: "ProctrackType=proctrack/linuxproc\nTaskPlugin=task/none\n",
		// slurmd loads a cgroup plugin even so. On a v2 machine the one that it
		// would choose asks systemd for a scope, whereas this one does nothing.
		cgroupConf: "CgroupPlugin=cgroup/v1\n",
	},
	CgroupsV1: {
		mount: `
			mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
			for controller in cpu cpuacct cpuset devices freezer memory perf_event pids; do
				mkdir /sys/fs/cgroup/$controller
				mount -t cgroup -o $controller cgroup /sys/fs/cgroup/$controller
			done`,
		slurmConf:  cgroupPlugins,
		cgroupConf: "CgroupPlugin=cgroup/v1\nConstrainRAMSpace=yes\n",
	},
	CgroupsV2: {
		mount: mountUnified,
		enterNode: `
			mkdir "/sys/fs/cgroup/system.slice/slurmd-$1.service"
			echo $$ >"/sys/fs/cgroup/system.slice/slurmd-$1.service/cgroup.procs"`,
		slurmConf:  cgroupPlugins,
		cgroupConf: "CgroupPlugin=cgroup/v2\nIgnoreSystemd=yes\nConstrainRAMSpace=yes\n",
	},
}
