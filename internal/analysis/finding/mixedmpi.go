package finding

import (
	"path"
	"slices"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/lists"
)

func init() { register(20, "mixed-mpi", mixedMPI) }

// mixedMPI looks within each launch: a script may well run one program with each MPI.
func mixedMPI(j *Job) *Finding {
	for _, l := range j.Launches {
		var order []string
		users, paths := map[string][][]*launch.Rank{}, map[string]string{}
		for _, im := range images(l.Ranks) {
			libraries := lists.Where(im.modules, func(m *archive.Module) bool { return m.MPI != nil })
			own := lists.Map(lists.GroupBy(libraries, identity), func(same []*archive.Module) *archive.Module { return same[0] })
			if len(own) > 1 {
				return &Finding{
					Message:  sentence("%s loaded two MPI libraries, %s and %s", path.Base(im.ranks[0].Program), release(own[0]), release(own[1])),
					Evidence: []string{release(own[0]) + " is " + own[0].Path, release(own[1]) + " is " + own[1].Path},
					Advice:   "Find the library or Python module that brings in the second one (ldd, or LD_DEBUG=files), and rebuild it with the program's MPI.",
				}
			}
			// A static library may not tell its version.
			if len(own) == 1 && own[0].MPI.Version != "" {
				name := release(own[0])
				if users[name] == nil {
					order, paths[name] = append(order, name), own[0].Path
				}
				users[name] = append(users[name], im.ranks)
			}
		}
		if len(order) > 1 {
			subject := func(name string) string { return launch.Subject(slices.Concat(users[name]...)) }
			return &Finding{
				Message:  sentence("%s loaded %s, but %s loaded %s", subject(order[0]), order[0], subject(order[1]), order[1]),
				Evidence: lists.Map(order, func(name string) string { return subject(name) + ": " + paths[name] }),
				Advice:   "Build every program of the launch with one MPI, and check that each node finds the same one.",
			}
		}
	}
	return nil
}
