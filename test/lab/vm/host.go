package vm

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// The guest asks by writing NAME.request in the control folder, and the host
// answers with NAME.reply, which is empty on success.
type request struct {
	Dir  string
	Args []string
}

// Share returns, in the guest, the folder that the host sees too.
func Share() string { return os.Getenv(shareVar) }

// OnHost, called in the guest, runs a command outside the VM, where a compiler
// is many times quicker. Its files must be under Share.
func OnHost(dir string, args ...string) error {
	text, err := json.Marshal(request{dir, args})
	if err != nil {
		return err
	}
	name := filepath.Join(Share(), "vm", rand.Text())
	if err := publish(name+".request", text); err != nil {
		return err
	}
	// The host always answers, or else ends the VM.
	for ; ; time.Sleep(pollInterval) {
		reply, err := os.ReadFile(name + ".reply")
		switch {
		case len(reply) > 0:
			return errors.New(string(reply))
		case !os.IsNotExist(err):
			return err
		}
	}
}

// publish makes a file appear whole.
func publish(path string, text []byte) error {
	if err := os.WriteFile(path+".new", text, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// server is the host's side of OnHost.
type server struct {
	ctx     context.Context
	cancel  context.CancelFunc
	control string
	seen    map[string]bool
	running sync.WaitGroup
}

func newServer(ctx context.Context, control string) *server {
	ctx, cancel := context.WithCancel(ctx)
	return &server{ctx: ctx, cancel: cancel, control: control, seen: map[string]bool{}}
}

func (s *server) poll() {
	entries, _ := os.ReadDir(s.control) // what fails is tried again
	for _, entry := range entries {
		path := filepath.Join(s.control, entry.Name())
		if filepath.Ext(path) != ".request" || s.seen[path] {
			continue
		}
		s.seen[path] = true
		s.running.Go(func() {
			var reply []byte
			if err := s.serve(path); err != nil {
				reply = []byte(err.Error())
			}
			if err := publish(strings.TrimSuffix(path, ".request")+".reply", reply); err != nil {
				fmt.Fprintln(os.Stderr, "vm:", err)
			}
		})
	}
}

func (s *server) serve(path string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var r request
	if err := json.Unmarshal(text, &r); err != nil {
		return err
	}
	cmd := exec.CommandContext(s.ctx, "env", r.Args...)
	cmd.Dir, cmd.WaitDelay = r.Dir, time.Second
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}

func (s *server) close() {
	s.cancel()
	s.running.Wait()
}
