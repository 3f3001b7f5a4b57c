// Demo crashes an MPI job on the lab's cluster and shows what jobcrash makes of
// it. It leaves the fetched archive in the working directory.
package main

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/jobcrash/jobcrash/test/lab"
)

//go:embed testdata/heat.cpp
var source []byte

func main() {
	os.Exit(lab.Run(lab.Options{RiskOverwrite: true}, func(c *lab.Cluster) int {
		if err := demo(c); err != nil {
			fmt.Fprintf(os.Stderr, "demo: %v\n%s", err, c.LogTails())
			return 1
		}
		return 0
	}))
}

func demo(c *lab.Cluster) error {
	fmt.Printf("Slurm is up on %s, with jobcrash installed and an S3 server as its store.\n", strings.Join(lab.Nodes, " and "))
	job, err := crash(c)
	if err != nil {
		return err
	}
	output, err := job.Output()
	if err != nil {
		return err
	}
	fmt.Printf("\nThe job has failed. This is all that its owner would normally have:\n\n$ cat slurm-%s.out\n%s", job.ID, output)

	if err := show(c, job, "jobcrash", "fetch", "--wait", job.ID); err != nil {
		return err
	}
	if err := c.Export(filepath.Join(job.Dir, "jobcrash-"+job.ID+".zip")); err != nil {
		return err
	}
	return show(c, job, "jobcrash", "show", job.ID)
}

// crash runs the faulty program, as an ordinary user would, to its end.
func crash(c *lab.Cluster) (*lab.Job, error) {
	dir, err := c.Dir(lab.User1, "heat")
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, "heat.cpp")
	if err := os.WriteFile(path, source, 0o644); err != nil {
		return nil, err
	}
	program, err := c.Compile(lab.Program{Source: path, MPI: lab.MPICH})
	if err != nil {
		return nil, err
	}
	fmt.Println("Submitting a threaded C++ program: 4 ranks on 2 nodes, under MPICH's mpiexec.")
	job, err := c.Submit(lab.User1, dir, lab.MPICH.UnderMpiexec().Command+" "+program,
		"--job-name=heat", "--nodes=2", "--ntasks-per-node=2")
	if err != nil {
		return nil, err
	}
	end, err := job.Wait()
	if err == nil && end.State != "FAILED" {
		err = fmt.Errorf("job %s was meant to fail, and is %s", job.ID, end.State)
	}
	return job, err
}

// show prints a command and runs it as the job's owner.
func show(c *lab.Cluster, job *lab.Job, args ...string) error {
	line := strings.Join(args, " ")
	fmt.Printf("\n$ %s\n", line)
	cmd := c.Cmd(context.Background(), lab.Command{User: job.User, Dir: job.Dir, Args: args})
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", line, err)
	}
	return nil
}
