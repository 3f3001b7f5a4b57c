//go:build linux

// Package run runs a command as an ordinary user, and captures its failure with the tracer.
// The command gets the signals and the environment, and gives the status, that it would alone.
package run

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
	"github.com/jobcrash/jobcrash/internal/storage/rundir"
	"github.com/jobcrash/jobcrash/internal/storage/storekey"
)

// Options say what to run and where its failure goes.
type Options struct {
	Command []string
	Output  string // a file or, for a rank, a folder; "" for the default
	Timeout time.Duration
	Config  *config.Config `json:"-"`
	Upload  bool
	JobID   uint32 // 0 for Slurm's, or none
}

// Rank returns the rank that a launcher has made of this process, or nil.
func (o *Options) Rank() *archive.Rank {
	rank := mpi.Rank(os.Getenv)
	// A batch script has a SLURM_PROCID too.
	if rank == nil || mpi.IsLauncher(o.Command[0]) || rank.Variable == mpi.SlurmRankVariable && slurmStep() == "" {
		return nil
	}
	return rank
}

// slurmStep returns the number of the step that this process is in, or "".
func slurmStep() string {
	if _, err := strconv.ParseUint(os.Getenv("SLURM_STEP_ID"), 10, 31); err != nil {
		return ""
	}
	return os.Getenv("SLURM_STEP_ID")
}

// complete fills in the defaults, and fails if the failure could not be kept.
func (o *Options) complete() error {
	if id, err := strconv.ParseUint(os.Getenv("SLURM_JOB_ID"), 10, 32); err == nil && o.JobID == 0 {
		o.JobID = uint32(id)
	}
	if o.Upload && o.JobID == 0 {
		if o.Rank() != nil {
			return errors.New("outside Slurm, --store needs --job-id: the ranks have nothing else in common to be stored under")
		}
		o.JobID = uint32(time.Now().Unix())
	}
	if o.Output != "" {
		return o.chooseOutput(o.Output)
	}
	// A command that runs in a read-only directory must still run.
	places := []string{".", os.Getenv("HOME")}
	if o.Rank() == nil { // the name of the ranks' folder can be guessed, so another user could have made it there
		places = append(places, os.TempDir())
	}
	for _, place := range places {
		if o.Rank() != nil {
			place = filepath.Join(place, o.defaultName())
		} else if info, err := os.Stat(place); err != nil || !info.IsDir() {
			continue
		}
		if o.chooseOutput(place) == nil {
			return nil
		}
	}
	return errNowhere
}

var errNowhere = errors.New("neither the working directory nor the home directory can be written; name a place with -o")

func (o *Options) defaultName() string {
	if o.Rank() != nil && o.JobID != 0 {
		return fmt.Sprint("jobcrash-", o.JobID)
	}
	return "jobcrash-" + storekey.Clean(filepath.Base(o.Command[0]))
}

// chooseOutput takes the ranks' folder, or else a file or the folder for one, and checks that it can be written.
func (o *Options) chooseOutput(place string) error {
	if o.Output = place; o.Rank() != nil {
		return checkFolder(place)
	}
	if info, err := os.Stat(place); err == nil && info.IsDir() {
		o.Output = filepath.Join(place, fmt.Sprintf("%s-%s-%d.zip", o.defaultName(), time.Now().Format("20060102-150405"), os.Getpid()))
	}
	trial, err := rundir.Beside(o.Output)
	if err != nil {
		return err
	}
	return os.Remove(string(trial))
}

func checkFolder(dir string) error {
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		const writeAndSearch = 3
		err = syscall.Access(dir, writeAndSearch)
	}
	if err != nil {
		return fmt.Errorf("cannot write into the folder %s: %w", dir, err)
	}
	return nil
}
