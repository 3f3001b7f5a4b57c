package lab

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// Job is what one sbatch submitted: a plain job, an array or a het job.
type Job struct {
	ID   string // as sbatch prints it
	User User
	Dir  string

	cluster *Cluster
}

// Record is Slurm's view of a plain job, an array element or a het component.
type Record struct {
	ID       int    // the number that is its alone
	Alias    string // as squeue prints it: 123, 123_4 or 123+1
	State    string // COMPLETED, FAILED, CANCELLED, TIMEOUT, OUT_OF_MEMORY, ...
	ExitCode int
	Signal   int
	Restarts int
	Stdout   string // the path of its output
}

// activeStates are those that a job leaves by itself.
var activeStates = []string{"PENDING", "CONFIGURING", "RUNNING", "SUSPENDED", "COMPLETING", "REQUEUED"}

// Submit runs sbatch as the user in dir. A script without a #! line is for bash.
func (c *Cluster) Submit(u User, dir, script string, sbatchArgs ...string) (*Job, error) {
	return c.submit(nil, u, dir, script, sbatchArgs)
}

func (c *Cluster) submit(env []string, u User, dir, script string, sbatchArgs []string) (*Job, error) {
	if !strings.HasPrefix(script, "#!") {
		script = "#!/bin/bash\n" + script + "\n"
	}
	args := append([]string{"sbatch", "--parsable"}, sbatchArgs...)
	out, err := c.succeed(Command{User: u, Dir: dir, Args: args, Env: env, Stdin: script})
	if err != nil {
		return nil, err
	}
	return &Job{ID: strings.TrimSpace(out), User: u, Dir: dir, cluster: c}, nil
}

// Records returns the job's present records, in the order of their aliases.
func (j *Job) Records() ([]Record, error) {
	out, err := j.cluster.slurm(Root, "scontrol", "show", "job", j.ID)
	if err != nil {
		return nil, err
	}
	var records []Record
	for text := range strings.SplitSeq(strings.TrimSpace(out), "\n\n") {
		record, err := parseRecord(strings.TrimSpace(text))
		if err != nil {
			return nil, err
		}
		records = append(records, record)
	}
	slices.SortFunc(records, func(a, b Record) int {
		if shorter := len(a.Alias) - len(b.Alias); shorter != 0 {
			return shorter
		}
		return strings.Compare(a.Alias, b.Alias)
	})
	return records, nil
}

func parseRecord(text string) (Record, error) {
	field := map[string]string{}
	for word := range strings.FieldsSeq(text) {
		key, value, _ := strings.Cut(word, "=")
		field[key] = value
	}
	r := Record{Alias: field["JobId"], State: field["JobState"]}
	if array := field["ArrayJobId"]; array != "" {
		r.Alias = array + "_" + field["ArrayTaskId"]
	} else if leader := field["HetJobId"]; leader != "" {
		r.Alias = leader + "+" + field["HetJobOffset"]
	}
	// A path may hold spaces, and has a line to itself.
	_, rest, _ := strings.Cut(text, " StdOut=")
	r.Stdout, _, _ = strings.Cut(rest, "\n")
	numbers := field["JobId"] + " " + field["ExitCode"] + " " + field["Restarts"]
	if _, err := fmt.Sscanf(numbers, "%d %d:%d %d", &r.ID, &r.ExitCode, &r.Signal, &r.Restarts); err != nil {
		return r, fmt.Errorf("read scontrol's %q: %w", text, err)
	}
	return r, nil
}

// Wait returns once all of the job has ended and every epilog has returned. Of
// several records it returns the first that did not complete, or else the first.
func (j *Job) Wait() (Record, error) {
	var records []Record
	err := j.cluster.awaitDaemons("job "+j.ID+" to end", func() (done bool, err error) {
		records, err = j.Records()
		return !slices.ContainsFunc(records, func(r Record) bool { return slices.Contains(activeStates, r.State) }), err
	})
	if err != nil {
		return Record{}, fmt.Errorf("%w: %+v", err, records)
	}
	failed := slices.IndexFunc(records, func(r Record) bool { return r.State != "COMPLETED" })
	return records[max(failed, 0)], nil
}

// Output returns what the job has written to its output so far; for an array,
// that of each element in turn.
func (j *Job) Output() (string, error) {
	records, err := j.Records()
	if err != nil {
		return "", err
	}
	var all strings.Builder
	read := map[string]bool{}
	for _, r := range records {
		if read[r.Stdout] {
			continue
		}
		read[r.Stdout] = true
		text, err := os.ReadFile(r.Stdout)
		if err != nil && !os.IsNotExist(err) {
			return "", err
		}
		all.Write(text)
	}
	return all.String(), nil
}

// AwaitOutput returns once the job has printed text, which is how a test knows
// that a running job has come to a certain point.
func (j *Job) AwaitOutput(text string) error {
	var out string
	err := j.cluster.awaitDaemons("job "+j.ID+" to print "+strconv.Quote(text), func() (done bool, err error) {
		out, err = j.Output()
		return strings.Contains(out, text), err
	})
	if err != nil {
		return fmt.Errorf("%w; it printed %.1000q", err, out)
	}
	return nil
}

// Cancel runs scancel as the job's user.
func (j *Job) Cancel() error {
	_, err := j.cluster.slurm(j.User, "scancel", j.ID)
	return err
}

// Requeue ends the present attempt. The next starts when the credential of this
// one has expired, after ten seconds, or a minute in the VM.
func (j *Job) Requeue() error {
	_, err := j.cluster.slurm(Root, "scontrol", "requeue", j.ID)
	return err
}

// Expire brings a running job's time limit forward to now. The job needs a
// --time, and slurmctld looks at limits only every 30 s.
func (j *Job) Expire() error {
	_, err := j.cluster.slurm(Root, "scontrol", "update", "JobId="+j.ID, "EndTime=now+3")
	return err
}
