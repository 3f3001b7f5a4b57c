package launch

import (
	"slices"

	"github.com/jobcrash/jobcrash/archive"
)

// processTable is what a node knows only while its part is unpacked.
type processTable struct {
	// all has the part's processes, and then the tasks of which only the status is known.
	all            []*archive.Process
	byPID          map[int]*archive.Process
	failedChildren map[int][]*archive.Process // by their parent, the last to end first; nil until asked for
}

// fill uses the table's memory again.
func (t *processTable) fill(p *archive.Part) *processTable {
	if t.all, t.failedChildren = t.all[:0], nil; t.byPID == nil {
		t.byPID = make(map[int]*archive.Process, len(p.Processes))
	}
	clear(t.byPID)
	for i := range p.Processes {
		t.all, t.byPID[p.Processes[i].PID] = append(t.all, &p.Processes[i]), &p.Processes[i]
	}
	for _, s := range p.Steps {
		for i := range s.Tasks {
			if task := &s.Tasks[i]; t.byPID[task.PID] == nil && IsNumbered(s.ID) {
				t.all = append(t.all, &archive.Process{
					PID: task.PID, Start: s.Start, Step: s.ID, Args: s.Args, Env: s.Env, Exit: task.Exit, Modules: archive.None,
					Rank: &archive.Rank{Number: task.ID, Size: s.TaskCount},
				})
			}
		}
	}
	return t
}

// table unpacks the node's part for good. What is asked of every rank must not need it: see Traits.
func (n *Node) table() *processTable {
	if n.unpacked == nil {
		n.Unpack()
		n.unpacked = new(processTable).fill(n.Part)
	}
	return n.unpacked
}

// Processes returns those of the part, which it unpacks.
func (n *Node) Processes() []archive.Process {
	n.Unpack()
	return n.Part.Processes
}

// Tasks returns those of one of the node's steps, or none for nil. It unpacks the part.
func (n *Node) Tasks(s *archive.Step) []archive.Task {
	if s == nil {
		return nil
	}
	n.Unpack()
	return s.Tasks
}

func (n *Node) byPID(pid int) *archive.Process { return n.table().byPID[pid] }

func (n *Node) failedChildren(pid int) []*archive.Process {
	t := n.table()
	if t.failedChildren == nil {
		t.failedChildren = map[int][]*archive.Process{}
		for _, q := range t.all {
			if shellStatus(q) != 0 && t.byPID[q.PID] == q {
				t.failedChildren[q.Parent] = append(t.failedChildren[q.Parent], q)
			}
		}
		for _, children := range t.failedChildren {
			slices.SortStableFunc(children, func(a, b *archive.Process) int { return b.Exit.Time.Compare(a.Exit.Time) })
		}
	}
	return t.failedChildren[pid]
}

// is reports whether p is the node's process with that index. It unpacks nothing.
func (n *Node) is(index int32, p *archive.Process) bool {
	return n.unpacked != nil && n.unpacked.all[index] == p
}
