//go:build linux

package epilog

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/jobcrash/jobcrash/internal/base/config"
)

// order is what Slurm told the hook. It lies among the job's records until they
// are gathered, so that another process can finish the work.
type order struct {
	Ending ending
	Config *config.Config
	// Parts are the ids that gatherings of this job have begun with.
	Parts []string
}

func orderPath(records string) string { return filepath.Join(records, "order.json") }

// save replaces the order in records. Nobody else takes it up while the result is open.
func (o *order) save(records string) (*os.File, error) {
	f, err := os.OpenFile(orderPath(records)+".new", os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	err = errors.Join(syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), json.NewEncoder(f).Encode(o))
	if err == nil {
		err = os.Rename(f.Name(), orderPath(records))
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// store is save for an order that an outbox's lock guards.
func (o *order) store(records string) error {
	if err := os.MkdirAll(records, 0o700); err != nil {
		return err
	}
	f, err := o.save(records)
	if err != nil {
		return err
	}
	return f.Close()
}

// takeOrder reads the order in records, and holds it as save does.
func takeOrder(records string) (*order, io.Closer, error) {
	f, err := os.OpenFile(orderPath(records), os.O_RDWR, 0)
	if err != nil {
		return nil, nil, err
	}
	o := new(order)
	if err = syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
		err = json.NewDecoder(f).Decode(o)
	}
	if err != nil {
		f.Close()
		return nil, nil, err
	}
	return o, f, nil
}

// discard removes records, the order first: half of them must never be gathered.
func discard(records string) (err error) {
	_ = os.Remove(orderPath(records)) // if it stays, RemoveAll says why
	// On NFS the recorder's files stay until it has exited, just after its answer.
	for pause := 10 * time.Millisecond; pause < time.Second; pause *= 3 {
		if err = os.RemoveAll(records); !errors.Is(err, syscall.EBUSY) && !errors.Is(err, syscall.ENOTEMPTY) {
			break
		}
		time.Sleep(pause)
	}
	return err
}
