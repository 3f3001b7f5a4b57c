package debugfiles

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"
)

// The defaults of DEBUGINFOD_TIMEOUT, DEBUGINFOD_MAXTIME and DEBUGINFOD_MAXSIZE.
const (
	silenceSeconds = 5
	totalSeconds   = 300
	maxBytes       = 2 << 30
)

var errWrongFile = errors.New("it was not kept")

// servers are debuginfod servers, and the cache of what they sent.
type servers struct {
	urls    []string
	cache   string
	warn    func(format string, args ...any)
	silence time.Duration
	maxSize int64
	// deadline is for all downloads together, since an archive chooses how many there are.
	deadline func() time.Time

	failed sync.Map // URLs that are not asked again
	asked  sync.Map // build ids, each with the func that downloads it once
}

func configuredServers(warn func(string, ...any)) *servers {
	var urls []string
	for _, field := range strings.Fields(os.Getenv("DEBUGINFOD_URLS")) {
		if !strings.HasPrefix(field, "ima:") { // elfutils' signature policy, not a server
			urls = append(urls, field)
		}
	}
	if urls == nil {
		return nil
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		warn("DEBUGINFOD_URLS is not used, for want of a cache: %v", err)
		return nil
	}
	return &servers{
		urls: urls, cache: filepath.Join(cache, "jobcrash", "debuginfod"), warn: warn,
		silence: time.Duration(setting("DEBUGINFOD_TIMEOUT", silenceSeconds)) * time.Second,
		maxSize: setting("DEBUGINFOD_MAXSIZE", maxBytes),
		deadline: sync.OnceValue(func() time.Time {
			return time.Now().Add(time.Duration(setting("DEBUGINFOD_MAXTIME", totalSeconds)) * time.Second)
		}),
	}
}

func setting(name string, fallback int64) int64 {
	if n, err := strconv.ParseInt(os.Getenv(name), 10, 64); err == nil && n > 0 {
		return n
	}
	return fallback
}

// download reports whether it brought a debug file into the cache.
func (s *servers) download(id string) bool {
	once, _ := s.asked.LoadOrStore(id, sync.OnceValue(func() bool {
		for _, server := range s.urls {
			if _, failed := s.failed.Load(server); failed {
				continue
			}
			found, err := s.ask(server, id)
			if found {
				return true
			}
			s.report(server, err)
		}
		return false
	}))
	return once.(func() bool)()
}

func (s *servers) report(server string, err error) {
	if err == nil {
		return
	}
	if !errors.Is(err, errWrongFile) {
		if _, told := s.failed.LoadOrStore(server, true); told {
			return
		}
	}
	if request := new(url.Error); errors.As(err, &request) {
		err = request.Err
	}
	if u, parseErr := url.Parse(server); parseErr == nil {
		server = u.Redacted()
	}
	s.warn("debuginfod server %s: %v", server, err)
}

func (s *servers) ask(server, id string) (found bool, err error) {
	ctx, stop := context.WithDeadlineCause(context.Background(), s.deadline(), errors.New("out of time (see DEBUGINFOD_MAXTIME)"))
	defer stop()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(s.silence, func() { cancel(fmt.Errorf("silent for %v (see DEBUGINFOD_TIMEOUT)", s.silence)) })
	defer watchdog.Stop()

	if !strings.Contains(server, "://") {
		server = "http://" + server
	}
	server = strings.TrimSuffix(strings.TrimRight(server, "/"), "/buildid")
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, server+"/buildid/"+id+"/debuginfo", nil)
	if err != nil {
		return false, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode == http.StatusNotFound:
		return false, nil
	case response.StatusCode != http.StatusOK:
		return false, errors.New(response.Status)
	case response.ContentLength > s.maxSize:
		return false, s.tooLarge(id)
	}
	err = s.keep(id, io.TeeReader(response.Body, progress{watchdog, s.silence}))
	return err == nil, err
}

// progress puts off a timer whenever bytes arrive.
type progress struct {
	timer *time.Timer
	by    time.Duration
}

func (p progress) Write(data []byte) (int, error) {
	p.timer.Reset(p.by)
	return len(data), nil
}

func (s *servers) tooLarge(id string) error {
	return fmt.Errorf("the file for build %s is over %d bytes (see DEBUGINFOD_MAXSIZE), so %w", id, s.maxSize, errWrongFile)
}

// keep gives a download its name only once it is whole and of the right build.
func (s *servers) keep(id string, body io.Reader) error {
	name := treePath(s.cache, id)
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	partial, err := os.CreateTemp(filepath.Dir(name), "partial-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(partial.Name()) }() // gone already if it was kept
	size, err := io.Copy(partial, io.LimitReader(body, s.maxSize+1))
	switch err = errors.Join(err, partial.Close()); {
	case err != nil:
		return err
	case size > s.maxSize:
		return s.tooLarge(id)
	case inspect(partial.Name()).buildID != id:
		return fmt.Errorf("what it sent is not build %s, so %w", id, errWrongFile)
	}
	return os.Rename(partial.Name(), name)
}
