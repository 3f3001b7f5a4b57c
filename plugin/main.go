//go:build linux

// The plugin is the C shared library that the dispatcher opens inside slurmstepd, where it enables cores,
// starts the recorder and writes the step's journal. It uses no network, leaves no goroutine running and lets no panic out.
//
// The runtime's settings spare each step a search for its cgroup's CPU limit, and slurmstepd a descriptor.
//
//go:debug containermaxprocs=0
//go:debug updatemaxprocs=0
//go:debug decoratemappings=0
package main

// #include "call.h"
import "C"

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"unsafe"

	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/capture/journal"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
)

// A slurmstepd serves one step, and calls the hooks from one thread.
var current *step

//export jobcrash_hook_4
func jobcrash_hook_4(call *C.struct_jobcrash_call) {
	var err error
	defer func() {
		if p := recover(); p != nil {
			current, err = nil, fmt.Errorf("off for this step: %v", p)
		}
		if err != nil {
			call.message = C.CString(err.Error())
		}
	}()
	if call.hook == C.JOBCRASH_STEP_INIT {
		if current, err = begin(configPath(call), describe(call), goStrings(call.env)); current != nil {
			current.memory.allocated = uint64(call.memory_mib) << 20
			current.executable = filepath.Join(C.GoString(call.library_dir), "../../bin/jobcrash") // from PREFIX/lib/jobcrash
			err = errors.Join(err, current.startRecorder(call.all_cpus != 0))
		}
	} else if current != nil {
		err = handle(current, call)
	}
}

func handle(s *step, call *C.struct_jobcrash_call) error {
	switch call.hook {
	case C.JOBCRASH_USER_INIT:
		if limit, set := s.chooseCoreLimit(goStrings(call.env)); set {
			call.set_core_limit, call.core_limit = 1, C.uint64_t(limit)
		}
		s.readScript(goStrings(call.argv))
	case C.JOBCRASH_TASK_START:
		groups := unsafe.Slice((*uint32)(call.groups), call.group_count)
		recorded, err := s.recordTask(int(call.pid), groups)
		if limit := s.unguardedLimit(); limit != 0 {
			call.core_limit = C.uint64_t(limit)
		}
		if !s.launched {
			err = errors.Join(err, s.noteFailedSearch(), s.launch(goStrings(call.argv), goStrings(call.env), groups))
		}
		return errors.Join(err, s.taskStarted(int(call.task), int(call.pid), recorded))
	case C.JOBCRASH_TASK_EXIT:
		return s.taskExited(journal.Exit{
			Task: int(call.task), Status: uint32(call.status),
			Dir: goBytes(call.dir), Stdout: goBytes(call.out), Stderr: goBytes(call.err),
			JobName: C.GoString(call.job_name), Restarts: C.GoString(call.restarts),
		})
	case C.JOBCRASH_STEP_EXIT:
		return s.end()
	}
	return nil
}

func configPath(call *C.struct_jobcrash_call) string {
	if call.config == nil {
		return config.DefaultPath
	}
	return C.GoString(call.config)
}

func describe(call *C.struct_jobcrash_call) journal.Launch {
	l := journal.Launch{
		Job: uint32(call.job), Step: slurm.StepName(uint32(call.step)),
		UID: uint32(call.uid), GID: uint32(call.gid), Off: call.off != 0,
		NodeCount: int(call.node_count), TaskCount: int(call.task_count),
		SlurmVersion: C.GoString(call.slurm_version), Cluster: C.GoString(call.cluster), SlurmConf: os.Getenv("SLURM_CONF"),
	}
	l.Stepd, _ = os.Executable() // without it, Slurm is not asked about the job
	// In other steps Slurm takes these from the user's environment.
	if l.Step == slurm.BatchStep {
		l.Alias = slurm.ArrayAlias(uint32(call.array_job), uint32(call.array_task))
	}
	return l
}

func goBytes(s *C.char) []byte { return []byte(C.GoString(s)) }

func goStrings(array **C.char) []string {
	var all []string
	for p := array; p != nil && *p != nil; p = (**C.char)(unsafe.Add(unsafe.Pointer(p), unsafe.Sizeof(*p))) {
		all = append(all, C.GoString(*p))
	}
	return all
}

func main() {}
