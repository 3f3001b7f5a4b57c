//go:build linux

package store

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// sharedStore returns a store in a directory, not yet made, that users can reach.
func sharedStore(t *testing.T) (Store, string) {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Fatal("this test gives folders to users, so it must run as root")
	}
	base := t.TempDir()
	must(t, errors.Join(os.Chmod(base, 0o755), os.Chmod(filepath.Dir(base), 0o755)))
	dir := filepath.Join(base, "shared", "store")
	return mustOpen(t, fileConfig(dir), testTuning), dir
}

// asUser runs f with a user's rights, on a thread that then ends.
func asUser(t *testing.T, uid int, f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		// Raw, since the library's calls change every thread.
		for _, call := range []uintptr{unix.SYS_SETRESGID, unix.SYS_SETRESUID} {
			if _, _, errno := unix.RawSyscall(call, 0, uintptr(uid), 0); errno != 0 {
				t.Error(errno)
				return
			}
		}
		f()
	}()
	<-done
}

func wantPrivateFolder(t *testing.T, path string, uid uint32) {
	t.Helper()
	info, err := os.Lstat(path)
	must(t, err)
	if owner := info.Sys().(*syscall.Stat_t).Uid; owner != uid || info.Mode().Perm() != 0o500 {
		t.Errorf("%s: owner %d, mode %v", path, owner, info.Mode())
	}
}

func TestUsersFoldersArePrivateWhateverTheUmask(t *testing.T) {
	for _, umask := range []int{0, 0o777} {
		s, dir := sharedStore(t)
		old := syscall.Umask(umask)
		for _, key := range []string{"lab/1001/7/bulk/a", "lab/1002/8/a", "lab/index/7/7.1001.7", "lab/index/7/7.1002.7", "lab/index/8/8.1002.8", "lab/quota/1001/array.7/7"} {
			must(t, put(t, s, key, []byte(key)))
		}
		syscall.Umask(old)
		wantPrivateFolder(t, dir+"/lab/1001", 1001)

		asUser(t, 1001, func() {
			wantKeys(t, s, "", "lab/1001/7/bulk/a")
			wantKeys(t, s, "lab/index/7/", "lab/index/7/7.1001.7")
			wantKeys(t, s, "lab/index/8/", "")
			wantFolders(t, s, "lab/index/", "")
			wantFolders(t, s, "lab/1001/", "7")
			wantKeys(t, s, "lab/1002/8/", "")
			wantFolders(t, s, "lab/1002/", "")
			wantObject(t, s, "lab/1001/7/bulk/a", []byte("lab/1001/7/bulk/a"))
			_, getErr := get(t, s, "lab/1002/8/a", 0, -1)
			_, statErr := os.Stat(dir + "/lab/index/8")
			walkErr := mustOpenWhole(t, fileConfig(dir)).Walk(t.Context(), "", func(Object) error { return nil })
			for _, err := range []error{getErr, walkErr, statErr, s.Delete(t.Context(), "lab/index/7/7.1001.7"), os.Mkdir(dir+"/lab/1003", 0o700)} {
				if !errors.Is(err, fs.ErrPermission) {
					t.Errorf("umask %o: got %v, want a refusal", umask, err)
				}
			}
		})
	}
}

func TestPutRestoresAUsersFolder(t *testing.T) {
	s, dir := sharedStore(t)
	must(t, os.MkdirAll(dir+"/lab/1001", 0o777))
	must(t, put(t, s, "lab/1001/7/a", nil))
	wantPrivateFolder(t, dir+"/lab/1001", 1001)
}

func TestPlantedEntriesLeadNowhere(t *testing.T) {
	s, dir := sharedStore(t)
	const victim = "lab/1002/8/secret"
	must(t, put(t, s, victim, []byte("secret")))
	must(t, put(t, s, "lab/1001/1/own", nil))
	home := dir + "/lab/1001/"
	must(t, errors.Join(
		os.Symlink("../1002/8", home+"relative"),
		os.Symlink(dir+"/lab/1002/8", home+"absolute"),
		os.Symlink("../1002/8/secret", home+"link"),
		syscall.Mkfifo(home+"fifo", 0o666),
	))
	wantKeys(t, s, "lab/1001/", "lab/1001/1/own")
	wantFolders(t, s, "lab/1001/", "1")

	for _, folder := range []string{"lab/1001/relative/", "lab/1001/absolute/", "lab/1001/fifo/"} {
		wantKeys(t, s, folder, "")
		wantError(t, put(t, s, folder+"secret", nil), "not a directory")
		must(t, s.Delete(t.Context(), folder+"secret"))
		if got, err := get(t, s, folder+"secret", 0, -1); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("read %q through %s: %v", got, folder, err)
		}
	}
	for _, key := range []string{"lab/1001/link", "lab/1001/fifo"} {
		if got, err := get(t, s, key, 0, -1); err == nil {
			t.Errorf("read %q through %s", got, key)
		}
		must(t, put(t, s, key, []byte("new")))
		wantObject(t, s, key, []byte("new"))
	}
	wantObject(t, s, victim, []byte("secret"))

	must(t, os.Link(writeFile(t, "private"), home+"hard"))
	_, err := get(t, s, "lab/1001/hard", 0, -1)
	wantError(t, err, "hard link")
}

func TestFolderSwappedInMidCall(t *testing.T) {
	s, dir := sharedStore(t)
	must(t, put(t, s, "lab/1002/8/a", []byte("secret")))
	must(t, put(t, s, "lab/1001/7/a", []byte("own")))
	home := dir + "/lab/1001/"
	must(t, errors.Join(os.Symlink("../1002/8", home+"link"), syscall.Mkfifo(home+"fifo", 0o666)))

	var swapper errgroup.Group
	swapper.Go(func() error {
		for i := range 40_000 {
			other := []string{"link", "link", "fifo", "fifo"}[i%4]
			if err := unix.Renameat2(unix.AT_FDCWD, home+"7", unix.AT_FDCWD, home+other, unix.RENAME_EXCHANGE); err != nil {
				return err
			}
		}
		return nil
	})
	for range 4000 {
		if got, err := get(t, s, "lab/1001/7/a", 0, -1); err == nil && string(got) != "own" {
			t.Errorf("read %q", got)
		}
	}
	must(t, swapper.Wait())
}

// probe is a source of zeros that calls a function when it is read.
type probe func()

func (f probe) ReadAt(p []byte, _ int64) (int, error) {
	f()
	clear(p)
	return len(p), nil
}

func TestHalfWrittenFileIsNotListed(t *testing.T) {
	s := mustOpen(t, fileConfig(t.TempDir()), testTuning)
	must(t, s.Put(t.Context(), partKey, probe(func() { wantKeys(t, s, "", "") }), 1, sha256.Sum256([]byte{0})))
	wantKeys(t, s, "", partKey)
}

func TestPutBesideDeletesThatRemoveFolders(t *testing.T) {
	s := mustOpen(t, fileConfig(t.TempDir()), testTuning)
	var group errgroup.Group
	for i := range 4 {
		group.Go(func() (err error) {
			key := fmt.Sprint("lab/1001/7/", i)
			for range 50 {
				err = errors.Join(err, put(t, s, key, nil), s.Delete(t.Context(), key))
			}
			return err
		})
	}
	must(t, group.Wait())
	wantKeys(t, s, "", "")
}

func TestFileCutWhileRead(t *testing.T) {
	dir := t.TempDir()
	s := mustOpen(t, fileConfig(dir), testTuning)
	must(t, put(t, s, partKey, noise(100)))
	src, err := s.Get(t.Context(), partKey, 0, -1)
	must(t, err)
	defer src.Close()
	must(t, os.Truncate(filepath.Join(dir, partKey), 50))
	if _, err := io.ReadAll(src); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v", err)
	}
}

func TestMissingDirectoryIsNotAMissingObject(t *testing.T) {
	s := mustOpen(t, fileConfig(t.TempDir()+"/absent"), testTuning)
	_, getErr := get(t, s, partKey, 0, -1)
	_, listErr := s.List(t.Context(), "lab/")
	_, foldersErr := s.Folders(t.Context(), "")
	for _, err := range []error{getErr, listErr, foldersErr, s.Delete(t.Context(), partKey)} {
		wantError(t, err, "store directory", "/absent does not exist")
		if errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%v passes for a missing object", err)
		}
	}
}
