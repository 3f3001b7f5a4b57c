package share

import (
	"path"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/lists"
)

func copyFlightDump(d archive.FlightDump) archive.FlightDump {
	return archive.FlightDump{Rank: d.Rank, Path: path.Base(d.Path), Time: d.Time, Groups: lists.Map(d.Groups, func(g archive.ProcessGroup) archive.ProcessGroup {
		return archive.ProcessGroup{
			Name: g.Name, Backend: g.Backend, Members: g.Members, Enqueued: g.Enqueued, Completed: g.Completed,
			Collective: optional(g.Collective, func(c archive.FlightEntry) archive.FlightEntry {
				return archive.FlightEntry{Sequence: c.Sequence, Name: c.Name, Input: c.Input, Time: c.Time, Frames: copyStack(archive.Stack{Frames: c.Frames}).Frames}
			}),
		}
	})}
}
