package spool

import (
	"bufio"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const (
	dataSuffix = ".data"
	sealSuffix = ".seal"
)

// Object is a sealed file and the key it is to have in the store. Its seal
// outlives an upgrade, so fields may be added but never changed.
type Object struct {
	Key    string `json:"key"`
	Size   int64  `json:"size"`
	SHA256 []byte `json:"sha256"`
	// NotBefore spreads the uploads of a large job's nodes.
	NotBefore time.Time `json:"not_before,omitzero"`
	// Part is the id of the part that bulk belongs to, and Array that of its job's array.
	Part  string `json:"part,omitempty"`
	Array uint32 `json:"array,omitempty"`

	stem string
}

// Seal adds the object that fill writes and describes. Objects are sent in the
// order they were sealed. The data is on disk before the seal that points to it.
func (b *Outbox) Seal(fill func(io.Writer) (Object, error)) error {
	stem, err := b.nextStem()
	if err != nil {
		return err
	}
	var object Object
	err = writeSynced(stem+dataSuffix, func(w io.Writer) (err error) {
		object, err = fill(w)
		return err
	})
	if err == nil {
		err = writeSynced(stem, func(w io.Writer) error { return json.NewEncoder(w).Encode(object) })
	}
	if err == nil {
		err = os.Rename(stem, stem+sealSuffix)
	}
	if err != nil {
		_ = os.Remove(stem + dataSuffix) // whatever stays goes with the outbox
	}
	return err
}

// SealMarker adds an empty object.
func (b *Outbox) SealMarker(key string) error {
	return b.Seal(func(io.Writer) (Object, error) { return Object{Key: key, SHA256: sha256.New().Sum(nil)}, nil })
}

// nextStem returns a name that sorts after all in use, whoever sealed those.
func (b *Outbox) nextStem() (string, error) {
	if b.next == 0 {
		entries, err := os.ReadDir(b.Dir)
		if err != nil {
			return "", err
		}
		for _, e := range entries {
			if n, err := strconv.Atoi(strings.TrimSuffix(e.Name(), filepath.Ext(e.Name()))); err == nil {
				b.next = max(b.next, n)
			}
		}
	}
	b.next++
	return filepath.Join(b.Dir, fmt.Sprintf("%08d", b.next)), nil
}

// RemoveUnsealed removes the data that a filler was writing when it died.
func (b *Outbox) RemoveUnsealed() error {
	entries, err := os.ReadDir(b.Dir)
	for _, e := range entries {
		if stem, ok := strings.CutSuffix(filepath.Join(b.Dir, e.Name()), dataSuffix); ok {
			if _, missing := os.Stat(stem + sealSuffix); errors.Is(missing, fs.ErrNotExist) {
				err = errors.Join(err, os.RemoveAll(stem+dataSuffix))
			}
		}
	}
	return err
}

// Sync makes what was sealed survive a power cut.
func (b *Outbox) Sync() error {
	for _, dir := range []string{b.Dir, filepath.Dir(b.Dir)} {
		d, err := os.Open(dir)
		if err != nil {
			return err
		}
		if err := errors.Join(d.Sync(), d.Close()); err != nil {
			return err
		}
	}
	return nil
}

func writeSynced(path string, fill func(io.Writer) error) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	w := bufio.NewWriterSize(f, 256<<10)
	if err := fill(w); err != nil {
		return err
	}
	if err := w.Flush(); err != nil {
		return err
	}
	return f.Sync()
}

// Sealed lists the objects that are waiting, in order.
func (b *Outbox) Sealed() ([]Object, error) {
	entries, err := os.ReadDir(b.Dir)
	if err != nil {
		return nil, err
	}
	var objects []Object
	for _, e := range entries {
		stem, ok := strings.CutSuffix(filepath.Join(b.Dir, e.Name()), sealSuffix)
		if !ok {
			continue
		}
		object := Object{stem: stem}
		seal, err := os.ReadFile(stem + sealSuffix)
		if err == nil {
			err = json.Unmarshal(seal, &object)
		}
		if errors.Is(err, fs.ErrNotExist) {
			continue // it has just been sent
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", stem+sealSuffix, err)
		}
		objects = append(objects, object)
	}
	return objects, nil
}

// Open opens the object's data.
func (o Object) Open() (*os.File, error) { return os.Open(o.stem + dataSuffix) }

// ProgressPath is where a sender may note how far it came. It goes with the outbox.
func (o Object) ProgressPath() string { return o.stem + ".progress" }

// Remove takes the object out of the spool.
func (o Object) Remove() error {
	return errors.Join(os.Remove(o.stem+sealSuffix), os.RemoveAll(o.stem+dataSuffix))
}
