//go:build linux

package epilog

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jobcrash/jobcrash/internal/capture/corepipe"
	"github.com/jobcrash/jobcrash/internal/capture/gather"
	"github.com/jobcrash/jobcrash/internal/capture/observation"
	"github.com/jobcrash/jobcrash/internal/capture/spool"
)

// The worker collects garbage hard beyond the first limit, and dies beyond the second.
const (
	workerSoftMemory = 192 << 20
	workerHardMemory = 4 << 30
)

var errKilled = errors.New("the worker was killed")

// runWorker gathers as the user. A worker that is stuck, perhaps on a dead
// mount where even SIGKILL does not reach it, is abandoned at the time limit.
func runWorker(request *gather.Request, user *syscall.Credential, s *sealer) error {
	cmd := self(StageVerb, "gather")
	cmd.Env = []string{"GOTRACEBACK=none"}
	cmd.SysProcAttr.Credential = user
	// The recording holds only this user's own processes. Without one, the worker gets nothing to read.
	record, err := os.Open(filepath.Join(s.box.Records(), observation.FileName))
	if err != nil {
		if record, err = os.Open(os.DevNull); err != nil {
			return err
		}
	}
	defer record.Close()
	var cores []*os.File
	request.Piped, cores, err = corepipe.Collect(s.box.Records(), time.Duration(request.Capture.DumpTimeout))
	if err != nil {
		s.addGap("the cores in the spool could not be listed", err)
	}
	for _, core := range cores {
		defer core.Close()
	}
	cmd.ExtraFiles = append([]*os.File{record}, cores...)
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	stderr, errErr := cmd.StderrPipe()
	if err := errors.Join(inErr, outErr, errErr); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	defer lowerPriorityLater(cmd.Process.Pid, request.Part.End)()
	timeout := request.Capture.Timeout
	timer := time.AfterFunc(time.Duration(timeout), func() {
		_ = cmd.Process.Kill() // it may have gone
		stdin.Close()
		stdout.Close()
		stderr.Close()
	})
	err = json.NewEncoder(stdin).Encode(request)
	if err == nil {
		err = (&receiver{in: stdout}).serve(stdin, s.receive)
	}
	stdin.Close()
	stdout.Close()
	message, _ := io.ReadAll(io.LimitReader(stderr, 500))
	stderr.Close()
	if !timer.Stop() {
		return &spool.LimitError{Setting: "capture.timeout", Reason: fmt.Sprintf("it took longer than %s", timeout)}
	}
	// Its pipes are closed, so it has exited unless it is stuck or has been tampered with.
	overdue := time.AfterFunc(time.Second, func() { _ = cmd.Process.Kill() })
	waitErr := cmd.Wait()
	if status, _ := cmd.ProcessState.Sys().(syscall.WaitStatus); overdue.Stop() && status.Signal() == syscall.SIGKILL {
		return errKilled
	} else if waitErr != nil && err == nil {
		err = fmt.Errorf("%w %s", waitErr, strings.TrimSpace(string(message)))
	}
	return err
}

// work is the worker process.
func work(in, out *os.File) error {
	debug.SetMemoryLimit(workerSoftMemory)
	// A lower hard limit is the only way for these to fail.
	_ = unix.Setrlimit(unix.RLIMIT_DATA, &unix.Rlimit{Cur: workerHardMemory, Max: workerHardMemory})
	_ = unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{})
	_, _ = unix.FcntlInt(out.Fd(), unix.F_SETPIPE_SZ, maxFrame) // only for speed
	var request gather.Request
	answers := bufio.NewReader(in) // they follow the line of the request
	line, readErr := answers.ReadBytes('\n')
	if err := cmp.Or(readErr, json.Unmarshal(line, &request)); err != nil {
		return err
	}
	record := os.NewFile(3, observation.FileName)
	info, err := record.Stat()
	if err != nil {
		return err
	}
	var cores []*os.File
	for _, e := range request.Piped {
		if e.File != "" {
			cores = append(cores, os.NewFile(uintptr(4+len(cores)), e.File))
		}
	}
	return gather.Recorded(&request, io.NewSectionReader(record, 0, info.Size()), cores, &sender{out: out, answers: answers, buffer: make([]byte, maxFrame/4)})
}
