package perf

import (
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jobcrash/jobcrash/internal/linux/ledger"
)

// drainDelay is how long a replaced ring stays, for a record that the kernel had begun to write.
const drainDelay = 200 * time.Millisecond

// memory is a session's rings as the node's ledger sees them.
type memory struct {
	changing sync.Mutex // guards the rest, and is taken before Session.mu
	account  *ledger.Account
	nodeCPUs int
	cpus     map[int]*cpu
	held     int64
}

// cpu is the rings of one CPU, and the events that write to each.
type cpu struct {
	number  int
	rings   [purposes]*ring
	writers [purposes][]*writer
	relayed string // the cgroup to which the relays send here
}

// Prepare makes the rings that a Watch of the CPUs will need, which takes a millisecond for every 6 MiB.
func (s *Session) Prepare(cpus []int) {
	s.changing.Lock()
	defer s.changing.Unlock()
	_ = s.openRings(cpus) // Watch tries again, and reports a failure
}

// openRings gives rings to those of the CPUs that are online and have none.
func (s *Session) openRings(cpus []int) error {
	missing := slices.DeleteFunc(slices.Clone(cpus), func(number int) bool { return s.cpus[number] != nil })
	if len(missing) == 0 {
		return nil
	}
	defer s.trimClaim()
	size, err := s.claimFirst(len(missing))
	if err != nil {
		return err
	}
	for _, number := range missing {
		c, err := openCPU(number, size)
		if errors.Is(err, unix.ENODEV) {
			continue
		} else if err != nil {
			return err
		}
		s.cpus[number], s.held = c, s.held+size.total()
		s.add(c.rings[:]...)
	}
	return nil
}

func (s *Session) claimFirst(cpus int) (size sizes, err error) {
	others, limit := s.account.Others(), s.account.Limit
	for _, bytes := range []int64{firstBytes(limit, others+s.held), 0} {
		size = firstSizes(bytes, cpus)
		amount := s.held + int64(cpus)*size.total()
		// However low the limit, a job that has the node to itself is recorded.
		if err = s.account.Claim(amount, max(limit, amount)); !errors.Is(err, ledger.ErrSpent) {
			break
		}
	}
	return size, err
}

// trimClaim gives back what was claimed and is not in use.
func (s *Session) trimClaim() { _ = s.account.Claim(s.held, 0) } // at worst, too much stays claimed

func openCPU(number int, size sizes) (c *cpu, err error) {
	c = &cpu{number: number}
	for use := range purposes {
		if c.rings[use], err = openRing(number, size[use], use); err != nil {
			for _, r := range c.rings[:use] {
				r.close()
			}
			return nil, err
		}
	}
	return c, nil
}

// add has the copier read rings.
func (s *Session) add(rings ...*ring) {
	s.mu.Lock()
	s.rings = append(s.rings, rings...)
	s.mu.Unlock()
	s.Flush()
}

// Expect has the rings grow, in the background, until they can hold the end of
// all that is alive, or as far as the node's allowance goes.
func (s *Session) Expect(l Load) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// Memory that was refused may since have come free.
	if l.Threads > s.load.Threads || l.Processes > s.load.Processes || s.tooSmall {
		notify(s.growRequests)
	}
	s.load = l
}

func (s *Session) growForever() {
	for range s.growRequests {
		s.mu.Lock()
		load := s.load
		s.mu.Unlock()
		tooSmall := !s.grow(load)
		s.mu.Lock()
		s.tooSmall = tooSmall
		s.mu.Unlock()
		if tooSmall {
			time.Sleep(drainDelay)
		}
	}
}

// grow reports whether every ring is now as large as it should be.
func (s *Session) grow(load Load) (enough bool) {
	s.changing.Lock()
	defer s.changing.Unlock()
	if len(s.cpus) == 0 {
		return true
	}
	enough = true
	needs := load.needs(len(s.cpus))
	for _, use := range []purpose{forTree, forEndings, forHandled} {
		for halvings := 0; ; halvings++ {
			plan := s.plan(use, needs[use], halvings)
			if len(plan) == 0 || s.replace(use, plan) {
				break
			}
			enough = false
		}
	}
	return enough
}

// plan returns the new size of each ring that is too small.
func (s *Session) plan(use purpose, need, halvings int) map[*cpu]int {
	plan := map[*cpu]int{}
	for _, c := range s.cpus {
		r, want := c.rings[use], need
		if r.overHalf.Load() {
			want = max(want, min(4*len(r.data), burstRing))
		}
		if want = min(want, mostRing[use]) >> halvings; want > len(r.data) {
			plan[c] = want
		}
	}
	return plan
}

// replace carries out a plan, if the node's allowance covers it.
func (s *Session) replace(use purpose, plan map[*cpu]int) bool {
	var added, freed int64
	for c, size := range plan {
		added, freed = added+int64(size), freed+int64(len(c.rings[use].data))
	}
	job, node := growthLimits(s.account.Limit, len(s.cpus), s.nodeCPUs)
	if s.held+added-freed > job || s.account.Claim(s.held+added, min(node+freed, s.account.Limit)) != nil {
		return false
	}
	defer s.trimClaim()
	// Redirecting an event to another ring waits for an RCU grace period, and one can serve all CPUs.
	var redirects sync.WaitGroup
	defer redirects.Wait()
	for c, size := range plan {
		r, err := openRing(c.number, size, use)
		if err != nil {
			return false
		}
		old := c.rings[use]
		c.rings[use], s.held = r, s.held+int64(len(r.data))
		s.add(r)
		redirects.Go(func() {
			if redirectAll(c.writers[use], r) {
				time.AfterFunc(drainDelay, func() { s.retire(old) })
			}
		})
	}
	return true
}

func (s *Session) retire(r *ring) {
	s.mu.Lock()
	r.replaced = true
	s.mu.Unlock()
	s.Flush()
}

// release frees a ring that the copier has let go of.
func (s *Session) release(r *ring) {
	size := len(r.data)
	r.close()
	s.giveBack(size)
}

func (s *Session) giveBack(size int) {
	s.changing.Lock()
	defer s.changing.Unlock()
	s.held -= int64(size)
	s.trimClaim()
}
