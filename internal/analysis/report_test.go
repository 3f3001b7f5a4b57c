package analysis_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/replay"
)

// These values are those of the release of format 1, which users may have written down.
func TestReplaySignaturesHoldAcrossLaunchersAndReleases(t *testing.T) {
	for fault, want := range map[string]string{"segv": "1d2e6804450b4bb7", "assert": "63303b173d660d4a", "double-free": "28012cd395ab70d5", "exit-3": "014058ab6fef55af"} {
		for _, launcher := range lab.Launchers() {
			if got := replay.Report(t, "matrix/TestMatrix/"+fault+"/"+launcher.Name).Verdict.Signature; got != want {
				t.Errorf("%s under %s has the signature %s, want %s", fault, launcher.Name, got, want)
			}
		}
	}
}

func TestReplayChoices(t *testing.T) {
	r := replay.Report(t, "matrix/TestMatrix/segv/openmpi-srun")
	var set analysis.RankSet
	if err := set.Set("[0, 2-3]"); err != nil || set.String() != "0,2-3" || set.Set("3-1") == nil {
		t.Errorf("read as %s (%v)", &set, err)
	}
	for want, c := range map[string]analysis.Choice{"[0 1 2 3]": {}, "[0 2 3]": {Ranks: set}, "[0 1]": {Host: "n1.example.org"}, "[2 3]": {Ranks: set, Host: "n2", Step: "0"}} {
		if ranks, err := r.Choose(c); err != nil || fmt.Sprint(launch.Numbers(ranks)) != want {
			t.Errorf("%+v chose %v, want %s (%v)", c, launch.Numbers(ranks), want, err)
		}
	}
	if k, err := r.ChooseOne(analysis.Choice{}); err != nil || k.Rank != 2 {
		t.Errorf("the one rank is %+v (%v)", k, err)
	}
	if _, err := r.Choose(analysis.Choice{Host: "n3"}); err == nil || !strings.Contains(err.Error(), "ranks 0-3, on n1, n2, in step 0") {
		t.Errorf("a wrong host gives %v", err)
	}
	if ranks, err := r.Environments(analysis.Choice{}, false); err != nil || len(ranks) != 1 || ranks[0].Getenv("SLURM_PROCID") != "2" {
		t.Errorf("the environment is that of %v (%v)", ranks, err)
	}
	if ranks, err := r.Environments(analysis.Choice{Step: "batch"}, false); err != nil || ranks[0].Getenv("SLURM_STEP_ID") != "" || ranks[0].Getenv("USER") != "user1" {
		t.Errorf("the script's environment is that of %v (%v)", ranks, err)
	}

	late := replay.Report(t, "matrix/TestMatrix/abort-1/openmpi-srun -n2")
	if _, err := late.ChooseOne(analysis.Choice{}); err == nil || !strings.Contains(err.Error(), "n2 has not reported") {
		t.Errorf("a late part gives %v", err)
	}
	if !slices.ContainsFunc(late.Gaps, func(g analysis.Gap) bool { return g.Host == "n2" && strings.HasPrefix(g.Message, "no report") }) {
		t.Errorf("the gaps are %v", late.Gaps)
	}
}

func TestReplaySoftware(t *testing.T) {
	for launcher, want := range map[string]string{
		"openmpi-srun": "Open MPI 4 pmix", "mpich-srun": "MPICH 4 pmi2", "mpich-mpiexec": "MPICH 4 ", "intel-mpiexec": "Intel MPI 2021 ",
	} {
		r := replay.Report(t, "matrix/TestMatrix/segv/"+launcher)
		if major, _, _ := strings.Cut(r.MPI[0].String(), "."); len(r.MPI) != 1 || major+" "+r.SlurmMPIType != want || len(r.Launchers) == 0 {
			t.Errorf("%s: %v, --mpi=%s and %d launchers", launcher, r.MPI, r.SlurmMPIType, len(r.Launchers))
		}
	}
}
