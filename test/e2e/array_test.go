package e2e_test

import (
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

func TestArrayIsSummarizedAndRerun(t *testing.T) {
	t.Parallel()
	l := lab.Use(t)
	dir := l.Dir(lab.User1)
	// Element 10 starts last, so it has the array's id as its own.
	script := `[ -e fixed ] && exit
		mkdir $SLURM_JOB_ID; cd $SLURM_JOB_ID
		case $SLURM_ARRAY_TASK_ID in
		2|3|10) python3 -c "{}['input$SLURM_ARRAY_TASK_ID']" ;;
		0|5) ` + probe.Serial(l) + ` ;;
		6) exit 7 ;;
		esac`
	job := l.Submit(lab.User1, dir, script, "--array=0-6,10")
	probe.Settle(l, job)

	type group struct {
		Count        int
		Kind, Ranges string
		Indexes      []int
	}
	var summary struct {
		Schema int
		Groups []group
	}
	if err := json.Unmarshal([]byte(probe.Jobcrash(t, l, job, "show", "--json", job.ID)), &summary); err != nil || summary.Schema != 1 {
		t.Fatalf("%+v: %v", summary, err)
	}
	wanted := []group{{3, "exit", "2-3,10", []int{2, 3, 10}}, {2, "signal", "0,5", []int{0, 5}}, {1, "exit", "6", []int{6}}}
	if diff := cmp.Diff(wanted, summary.Groups); diff != "" {
		t.Error(diff)
	}

	text := probe.Jobcrash(t, l, job, "show", job.ID)
	t.Log(text)
	causes, commands := []string{"KeyError", "SIGSEGV", "status 7"}, regexp.MustCompile(`Next: jobcrash (.*)`).FindAllStringSubmatch(text, -1)
	if wantText(t, "the summary", text, causes...); len(commands) != len(causes) {
		t.Fatalf("the commands are %q", commands)
	}
	for i, command := range commands {
		wantText(t, command[0], probe.Jobcrash(t, l, job, strings.Fields(command[1])...), causes[i])
	}
	wantText(t, "stacks", l.Run(job.User, dir, "jobcrash", "stacks", job.ID).Stderr, job.ID+"_[0,2-3,5-6,10]")

	if err := os.WriteFile(dir+"/fixed", nil, 0o644); err != nil {
		t.Fatal(err)
	}
	again := l.Submit(lab.User1, dir, script, regexp.MustCompile(`--array=\S+`).FindString(text))
	again.Wait()
	var ran []string
	for _, r := range again.Records() {
		ran = append(ran, strings.TrimPrefix(r.Alias, again.ID+"_"))
	}
	if !slices.Equal(ran, []string{"0", "2", "3", "5", "6", "10"}) {
		t.Errorf("sbatch ran the elements %q", ran)
	}
}
