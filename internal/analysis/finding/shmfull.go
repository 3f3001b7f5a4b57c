package finding

import (
	"fmt"
	"strings"

	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/base/signals"
)

func init() { register(50, "shm-full", shmFull) }

// shmFull does not go by what is free alone: launchers remove their files as they end.
func shmFull(j *Job) *Finding {
	f := &Finding{
		Advice: "Remove what earlier jobs left in /dev/shm, put fewer ranks on a node, or give the container a larger one (--shm-size).",
	}
	// tmpfs finds a page when it is first touched, and can refuse only with SIGBUS.
	ranks := lists.Where(j.faulted(signals.BUS), func(r *launch.Rank) bool {
		file := r.Fault().File
		return strings.HasPrefix(file, "/dev/shm/") || r.Fault().Address == nil && isFull(r.Node)
	})
	nodes := lists.Where(j.Nodes, isFull)
	e := j.said(joblog.SharedMemoryFull)
	switch {
	case len(ranks) > 0:
		r := ranks[0]
		nodes = []*launch.Node{r.Node}
		f.Message = sentence("%s got no page from /dev/shm, which holds %s there and was probably full", launch.Subject(ranks), config.Size(r.Node.Node.ShmSize))
		if file := r.Fault().File; file != "" {
			f.Evidence = []string{"the SIGBUS was in a mapping of " + file + "; an access past that file's end looks the same"}
		}
	case e != nil && len(nodes) > 0:
		f.Message = sentence("/dev/shm on %s, which holds %s, was full", nodes[0].Host, config.Size(nodes[0].Node.ShmSize))
	case e != nil:
		f.Message, nodes = "There was not enough room for shared memory.", j.Nodes
	default:
		return nil
	}
	if e != nil {
		f.Evidence = append(f.Evidence, quote(e))
	}
	for _, n := range nodes {
		if n.Node.ShmSize > 0 {
			f.Evidence = append(f.Evidence, fmt.Sprintf("after the job, /dev/shm on %s had %s of %s free",
				n.Host, config.Size(n.Node.ShmFree), config.Size(n.Node.ShmSize)))
		}
	}
	return f
}

func isFull(n *launch.Node) bool { return n.Node.ShmFree < n.Node.ShmSize/100 }
