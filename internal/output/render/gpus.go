package render

import (
	"io"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/base/phrase"
)

// GPULines gives each model and driver with its nodes, and then the GPUs of the ranks that the verdict names, or with all of every rank.
func GPULines(r *analysis.Report, all bool, names func([]launch.GPU) string) (lines []string) {
	const shown = 4
	type place struct{ kind, host string }
	var places []place
	ranks := lists.Where(r.Ranks, func(k *launch.Rank) bool { return len(k.GPUs()) > 0 })
	for _, k := range ranks {
		places = append(places, lists.Map(k.GPUs(), func(g launch.GPU) place { return place{g.Kind(), k.Host} })...)
	}
	for _, same := range lists.GroupBy(places, func(p place) string { return p.kind }) {
		hosts := slices.Sorted(slices.Values(lists.Map(same, func(p place) string { return p.host })))
		lines = append(lines, same[0].kind+" on "+phrase.FewOf(slices.Compact(hosts)))
	}
	if !all {
		ranks = lists.Where(ranks, func(k *launch.Rank) bool { return k.Role == launch.RoleOrigin })
	}
	type group struct {
		launch     *launch.Launch
		host, gpus string
	}
	groups := lists.GroupBy(ranks, func(k *launch.Rank) group { return group{k.Launch, k.Host, names(k.GPUs())} })
	for i, same := range groups {
		if i == shown && !all {
			return append(lines, "'show --full' lists the GPUs of every "+r.Noun())
		}
		lines = append(lines, launch.Subject(same)+": "+names(same[0].GPUs()))
	}
	return lines
}

// gpuNames lists those of one process. Only a GPU that stands alone has room for its UUID.
func gpuNames(gpus []launch.GPU) string {
	if len(gpus) == 1 && !gpus[0].Unsure {
		return gpus[0].Name()
	}
	return GPUAddresses(gpus)
}

// GPUAddresses lists those of one process without their UUIDs, which stay at the site.
func GPUAddresses(gpus []launch.GPU) string {
	names := strings.Join(lists.Map(gpus, func(g launch.GPU) string { return g.BusID }), ", ")
	if slices.ContainsFunc(gpus, func(g launch.GPU) bool { return g.Unsure }) {
		return "one or more of " + names
	}
	return names
}

func writeGPUs(w io.Writer, r *analysis.Report, full bool) {
	for i, line := range GPULines(r, full, gpuNames) {
		if i == 0 {
			printf(w, "\nGPUs")
		}
		printf(w, "  %s", line)
	}
}
