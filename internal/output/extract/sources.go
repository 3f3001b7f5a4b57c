package extract

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path"
	"slices"
	"syscall"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/stack/symbols"
)

// SourceTree is the folder below which the source files have their paths.
const SourceTree = "sources"

// Sources writes the source files that were fetched with the job, and returns them.
func (f *Folder) Sources() ([]archive.SourceFile, error) {
	files, err := f.job.Sources()
	errs := []error{err}
	for _, s := range files {
		name := below(SourceTree, s.Path)
		if f.sources[s.Path] = true; name == SourceTree || f.exists(name) {
			continue
		}
		err := f.write(name, func(file *os.File) error {
			_, err := file.Write(s.Content)
			return err
		})
		if start := f.job.Parts[0].Start; err == nil {
			err = f.root.Chtimes(name, start, start) // gdb warns of a source that is newer than its program
		}
		errs = append(errs, err)
	}
	return files, errors.Join(errs...)
}

// AnyDiffers reports whether this machine has other content at the path of one of the files.
// gdb would show that instead.
func AnyDiffers(files []archive.SourceFile) bool {
	return slices.ContainsFunc(files, func(s archive.SourceFile) bool {
		info, err := os.Stat(s.Path)
		if err != nil || !info.Mode().IsRegular() || info.Size() != int64(len(s.Content)) {
			return err == nil
		}
		local, err := os.OpenFile(s.Path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return false // gdb cannot read it either
		}
		defer local.Close()
		content, _ := io.ReadAll(io.LimitReader(local, info.Size())) // what cannot be read differs
		return !bytes.Equal(content, s.Content)
	})
}

// buildFolders makes the folders in which the sources were compiled, for binaries that lie below
// root. gdb opens "build/../src/tide.c" as it stands, so build must exist.
func (f *Folder) buildFolders(root string, p *archive.Part) {
	offsets := map[int][]uint64{}
	for _, s := range p.Stacks {
		for _, frame := range s.Frames {
			if f.sources[frame.File] && frame.Module != archive.None {
				offsets[frame.Module] = append(offsets[frame.Module], frame.Offset)
			}
		}
	}
	made := map[string]bool{"": true}
	cache := symbols.NewCache(symbols.Options{DebugDirs: []string{}})
	defer cache.Close()
	for i, offsets := range offsets {
		binary := below(root, p.Modules[i].Path)
		for _, name := range []string{binary, f.debugName(root, binary, p.Modules[i].BuildID)} {
			f.withModule(cache, name, func(m *symbols.Module) {
				for _, offset := range offsets {
					if folder := m.BuildFolder(offset); !made[folder] && len(made) <= archive.MaxSources && len(folder) <= archive.MaxSourcePath {
						made[folder] = true
						_ = f.root.MkdirAll(below(SourceTree, folder), 0o700) // at worst gdb misses a file, and says so
					}
				}
			})
		}
	}
}

func (f *Folder) withModule(cache *symbols.Cache, name string, use func(*symbols.Module)) {
	r, err := f.root.Open(name)
	if err != nil {
		return
	}
	defer r.Close()
	if info, err := r.Stat(); err == nil {
		if m, err := cache.Open(path.Base(name), r, info.Size()); err == nil {
			use(m)
		}
	}
}
