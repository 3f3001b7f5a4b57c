package spool

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// JobDirs lists the directories of the jobs that run on this host.
func (s Spool) JobDirs() (dirs []string, err error) {
	if err := s.Check(); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(s.dir)
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), "job."+s.host+".") {
			dirs = append(dirs, filepath.Join(s.dir, e.Name()))
		}
	}
	return dirs, err
}
