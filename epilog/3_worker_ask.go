//go:build linux

package epilog

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"syscall"
	"time"
)

const (
	askTimeout = 2 * time.Minute
	maxAnswer  = 4 << 20
)

// ask has a worker answer one question as the user. Like one that gathers, it is abandoned if it gets stuck.
func ask(ctx context.Context, user *syscall.Credential, stage string, question, answer any) error {
	text, err := json.Marshal(question)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	cmd := newWorker(stage, user)
	out, message := &boundedBuffer{limit: maxAnswer}, &boundedBuffer{limit: 500}
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = bytes.NewReader(text), out, message, time.Second
	if err := cmd.Start(); err != nil {
		return err
	}
	besideJob.set(cmd.Process.Pid)
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	select {
	case <-ctx.Done():
		_ = cmd.Process.Kill() // it may have gone
		return ctx.Err()
	case err := <-ended:
		if err != nil {
			return fmt.Errorf("%w %s", err, bytes.TrimSpace(message.data))
		} else if answer == nil {
			return nil
		}
		return json.Unmarshal(out.data, answer)
	}
}

// boundedBuffer keeps the start of what is written to it.
type boundedBuffer struct {
	data  []byte
	limit int
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	b.data = append(b.data, p[:min(len(p), b.limit-len(b.data))]...)
	return len(p), nil
}
