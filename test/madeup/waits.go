package madeup

import (
	"strconv"
	"strings"
	"time"

	"github.com/jobcrash/jobcrash/archive"
)

// TimeLimit is the output of job 7 as it reaches its time limit.
const TimeLimit = "slurmstepd: error: *** JOB 7 ON n0000 CANCELLED AT 2026-01-02T03:05:05 DUE TO TIME LIMIT ***\n"

// In returns a rank that is in an MPI call until it is killed. The call is its name without "MPI_" and then
// its operations, as in "Sendrecv >1#7 <3#7@even" or "Bcast =0":
//
//	<3 >3 <*   from or to rank 3, or from any rank; with ? for the number, the peer is not known
//	= =0       a collective, and one with a root
//	#7 #*      a tag
//	@even      a communicator of Communicators, and not the world
//	...        further operations that could not be read
func In(call string) Rank {
	words := strings.Fields(call)
	c := &archive.Call{Function: "MPI_" + words[0]}
	for _, word := range words[1:] {
		if word == "..." {
			c.Partial = true
			continue
		}
		word, comm, _ := strings.Cut(word, "@")
		peer, tag, _ := strings.Cut(word[1:], "#")
		o := archive.Operation{Tag: number(tag), Communicator: Communicators[comm]}
		if o.Kind = map[byte]string{'<': archive.Receive, '>': archive.Send, '=': archive.Collective}[word[0]]; word[0] == '=' {
			o.Root = number(peer)
		} else {
			o.Peer, o.Count, o.Datatype = number(peer), new(int64(1)), "MPI_INT"
		}
		c.Operations = append(c.Operations, o)
	}
	return Rank{Stack: "poll ucp_progress " + c.Function + " exchange:141 main:9", OneThread: true, Status: 9, After: time.Minute, Call: c}
}

// Communicators are those of a job of four ranks. Of "handle" no more is known than of a dead rank's, and of "unknown" nothing.
var Communicators = map[string]*archive.Communicator{
	"":       {Name: archive.CommWorld},
	"self":   {Name: archive.CommSelf},
	"dup":    {Handle: 0x84000001, Context: new(uint64(1)), Members: []archive.Run{{First: 0, Count: 4, Stride: 1}}},
	"dup2":   {Handle: 0x84000001, Context: new(uint64(3)), Members: []archive.Run{{First: 0, Count: 4, Stride: 1}}},
	"even":   {Handle: 0x84000002, Context: new(uint64(2)), Members: []archive.Run{{First: 0, Count: 2, Stride: 2}}},
	"odd":    {Handle: 0x84000002, Context: new(uint64(2)), Members: []archive.Run{{First: 1, Count: 2, Stride: 2}}},
	"handle": {Handle: 0x84000003},
}

func number(text string) *int {
	if text == "*" {
		return new(archive.Any)
	} else if n, err := strconv.Atoi(text); err == nil {
		return &n
	}
	return nil
}
