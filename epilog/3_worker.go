//go:build linux

package epilog

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/capture/gather"
	"github.com/jobcrash/jobcrash/internal/capture/holder"
	"github.com/jobcrash/jobcrash/internal/capture/observation"
	"github.com/jobcrash/jobcrash/internal/capture/spool"
)

// The worker collects garbage hard beyond the first limit, and dies beyond the second.
const (
	workerSoftMemory = 192 << 20
	workerHardMemory = 4 << 30
)

var errKilled = errors.New("the worker was killed")

func newWorker(stage string, user *syscall.Credential) *exec.Cmd {
	cmd := self(StageVerb, stage)
	cmd.Env, cmd.SysProcAttr.Credential = []string{"GOTRACEBACK=none"}, user
	return cmd
}

// runWorker gathers as the user. A worker that is stuck, perhaps on a dead
// mount where even SIGKILL does not reach it, is abandoned at the time limit.
func runWorker(ctx context.Context, request *gather.Request, user *syscall.Credential, records string, cores []*os.File, receive receiveFunc) error {
	cmd := newWorker("gather", user)
	// The recording holds only this user's own processes. Without one, the worker gets nothing to read.
	record, err := os.Open(filepath.Join(records, observation.FileName))
	if err != nil {
		if record, err = os.Open(os.DevNull); err != nil {
			return err
		}
	}
	defer record.Close()
	files, err := holder.Dial(records)
	if err != nil {
		files = record // which is no socket
	}
	defer files.Close()
	cmd.ExtraFiles = append([]*os.File{record, files}, cores...)
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	stderr, errErr := cmd.StderrPipe()
	if err := errors.Join(inErr, outErr, errErr); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	var pace pacer
	gathered := func() {}
	if request.Interim != "" {
		besideJob.set(cmd.Process.Pid)
	} else {
		pace.holdsNode(request.Part.End)
		gathered = pace.evidence()
		pace.bulk()
		pace.govern(cmd.Process.Pid)
	}
	timeout := request.Capture.Timeout
	ctx, cancel := context.WithTimeout(ctx, time.Duration(timeout))
	defer cancel()
	spare := context.AfterFunc(ctx, func() {
		_ = cmd.Process.Kill() // it may have gone
		stdin.Close()
		stdout.Close()
		stderr.Close()
	})
	err = json.NewEncoder(stdin).Encode(request)
	if err == nil {
		err = (&receiver{in: stdout}).serve(stdin, func(h header, body io.Reader) (bool, error) {
			if h.Kind != archive.KindPart {
				gathered()
			}
			return receive(h, body)
		})
	}
	pace.stop()
	stdin.Close()
	stdout.Close()
	message, _ := io.ReadAll(io.LimitReader(stderr, 500))
	stderr.Close()
	if !spare() {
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

func limitWorker() {
	debug.SetMemoryLimit(workerSoftMemory)
	// A lower hard limit is the only way for these to fail.
	_ = unix.Setrlimit(unix.RLIMIT_DATA, &unix.Rlimit{Cur: workerHardMemory, Max: workerHardMemory})
	_ = unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{})
}

// work is the worker process.
func work(in, out *os.File) error {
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
			cores = append(cores, os.NewFile(uintptr(5+len(cores)), e.File))
		}
	}
	files, held := holder.Files(os.NewFile(4, "holder"))
	return gather.Recorded(&request, io.NewSectionReader(record, 0, info.Size()), files, held, cores, &sender{out: out, answers: answers, buffer: make([]byte, maxFrame/4)})
}
