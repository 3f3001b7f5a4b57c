//go:build linux

package recorder

import "time"

// class is how much an ended process is worth keeping. When the recording is
// full, the oldest of the lowest class goes first.
type class int

const (
	classBrief      class = iota // a short command that failed or was killed
	classLaterFault              // any but the first faults, of no key process
	classBystander               // a longer one, which may be a rank that does not look it
	classFinished                // a rank, task, launcher or proxy that exited 0
	classFailed                  // one that did not
	classFirstFault
	classRunning // written while it lived, so counted in no quota
)

// quotas keep any one kind of process from filling the recording.
var quotas = [classRunning]int{
	classBrief: 64, classLaterFault: 64, classBystander: 1024, classFinished: 2048, classFailed: 4096, classFirstFault: 32,
}

const brief = time.Second

func (s *store) classify(p *process) (c class, keep bool) {
	switch {
	case p.ending == nil && len(p.handled) == 0 && (p.trusted == never || !p.isKey()):
		return 0, false
	case p.failedByFault() && len(s.kept[classFirstFault]) < quotas[classFirstFault]:
		return classFirstFault, true
	case p.OOMKilled || p.isKey() && (p.failed() || p.Status == nil):
		return classFailed, true
	case p.isKey() && (p.ending == nil || !p.ending.unwanted):
		return classFinished, true
	case p.failedByFault():
		return classLaterFault, true
	case p.End.Sub(p.Start) >= brief:
		return classBystander, p.failed()
	}
	return classBrief, p.failed()
}

func (s *store) retain(owner uint64, c class) {
	if s.kept[c] = append(s.kept[c], owner); len(s.kept[c]) > quotas[c] {
		s.evict(c)
		s.overQuota++
	}
}

func (s *store) evict(c class) {
	s.drop(s.kept[c][0])
	s.kept[c] = s.kept[c][1:]
}

// makeRoom reports whether size more bytes fit. It gives up no failure of a key
// process for them: the earlier failure is more likely the cause.
func (s *store) makeRoom(size int) bool {
	for c := classBrief; !s.afford(s.file.Size() + int64(size)); {
		switch {
		case len(s.kept[c]) > 0:
			s.evict(c)
			s.overLimit++
		case c == classFinished:
			return false
		default:
			c++
		}
	}
	return true
}

// afford reports whether the recording may have size bytes, and claims them from
// the node. The last quarter of the node's allowance is for jobs that need little.
func (s *store) afford(size int64) bool {
	if size <= s.allowance {
		return true
	}
	const step = 256 << 10
	limit := s.account.Limit
	ceiling, most := limit/4*3, limit/2
	if size <= limit/512 {
		ceiling, most = limit, limit/512
	}
	amount := min(size+step, most)
	if amount < size || s.account.Claim(amount, ceiling) != nil {
		return false
	}
	s.allowance = amount
	return true
}
