// Package gateway_test runs jobcrash serve in the lab, beside its real MUNGE.
package gateway_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
	"github.com/jobcrash/jobcrash/internal/storage/store"
	"github.com/jobcrash/jobcrash/internal/storage/storekey"
	"github.com/jobcrash/jobcrash/test/authority"
	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/madeup"
)

func TestMain(m *testing.M) { lab.Main(m, lab.Options{RiskOverwrite: true}) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantText(t testing.TB, text string, wanted ...string) {
	t.Helper()
	for _, w := range wanted {
		if !strings.Contains(text, w) {
			t.Errorf("no %q in:\n%.4000s", w, text)
		}
	}
}

// site is a gateway and the store behind it.
type site struct {
	*lab.T
	t   testing.TB
	dir string
	url string
	// forUsers names the gateway, and neither the store nor its keys.
	forUsers string
	store    store.Store
	client   *http.Client
	serve    *exec.Cmd
}

// ownStore returns the configuration of an empty store in the lab's bucket.
func ownStore(l *lab.T) string {
	return strings.Replace(l.Config(), `/jobs"`, fmt.Sprintf(`/%d"`, rand.Uint64()), 1)
}

// newSite starts a gateway. Its configuration is base, and then keys under [gateway].
func newSite(t testing.TB, l *lab.T, base, keys string) *site {
	s := &site{T: l, t: t, dir: l.Dir(lab.Root)}
	files, err := authority.New(s.dir)
	must(t, err)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, free.Close())
	s.url = "https://" + free.Addr().String()
	s.forUsers = fmt.Sprintf("\n[gateway]\nurl = %q\nca_file = %q\n", s.url, files.CA)
	s.write("user.toml", s.forUsers)
	cfg, err := config.Load(s.write("serve.toml", "log_format = 'json'\n"+base+s.forUsers+fmt.Sprintf(
		"listen = %q\ncertificate_file = %q\nkey_file = %q\naudit_file = %q\n%s\n", free.Addr(), files.Certificate, files.Key, s.dir+"/audit", keys)))
	must(t, err)
	s.store, err = store.Open(cfg)
	must(t, err)
	s.client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: files.Pool}}}
	s.start()
	t.Cleanup(func() {
		if s.kill(); t.Failed() {
			log := s.audit()
			t.Log(log[max(0, len(log)-4000):])
		}
	})
	return s
}

func (s *site) write(name, text string) string {
	path := filepath.Join(s.dir, name)
	must(s.t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

func (s *site) audit() string {
	log, _ := os.ReadFile(s.dir + "/audit") // there is none until the gateway starts
	return string(log)
}

func (s *site) start(flags ...string) {
	starts := strings.Count(s.audit(), `"serving"`)
	stderr, err := os.Create(s.dir + "/stderr")
	must(s.t, err)
	defer stderr.Close()
	s.serve = s.Cmd(context.Background(), lab.Command{Args: append([]string{"jobcrash", "serve", "--config", s.dir + "/serve.toml"}, flags...)})
	s.serve.Stderr = stderr
	must(s.t, s.serve.Start())
	s.Await("the gateway to listen", func() bool {
		if text, _ := os.ReadFile(stderr.Name()); len(text) > 0 {
			s.t.Fatalf("serve: %s", text)
		}
		return strings.Count(s.audit(), `"serving"`) > starts
	})
}

func (s *site) kill() {
	_ = s.serve.Process.Kill() // it may have ended
	_ = s.serve.Wait()
}

// command is jobcrash as a user who has no keys runs it.
func (s *site) command(u lab.User, args ...string) lab.Command {
	return lab.Command{User: u, Args: append([]string{"jobcrash"}, args...), Env: []string{"JOBCRASH_CONFIG=" + s.dir + "/user.toml"}}
}

func (s *site) succeed(command lab.Command) string {
	s.t.Helper()
	out := s.Exec(command)
	if out.Status != 0 {
		s.t.Fatalf("%q: %+v", command.Args, out)
	}
	return out.Stdout
}

// credential is made as docs/store.md says.
func (s *site) credential(u lab.User, uri string, options ...string) string {
	return "MUNGE " + strings.TrimSpace(s.succeed(lab.Command{User: u, Args: append([]string{"munge"}, options...), Stdin: "jobcrash GET " + s.url + uri}))
}

func (s *site) send(ctx context.Context, uri, authorization string, body io.Reader) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.url+uri, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", authorization)
	return s.client.Do(request)
}

// answer is all that a response tells, but for the time and the session.
type answer struct {
	Status       int
	Header, Body string
}

func (s *site) get(uri, authorization string) answer {
	s.t.Helper()
	response, err := s.send(s.t.Context(), uri, authorization, nil)
	must(s.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(s.t, err)
	response.Header.Del("Date")
	response.Header.Del("Jobcrash-Session")
	return answer{response.StatusCode, fmt.Sprint(response.Header), string(body)}
}

func (s *site) getAs(u lab.User, uri string) answer { return s.get(uri, s.credential(u, uri)) }

func put(t testing.TB, to store.Store, key string, data []byte) {
	must(t, to.Put(t.Context(), key, bytes.NewReader(data), int64(len(data)), sha256.Sum256(data)))
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

// putJob stores a job named after its user, since the lab's Slurm never gives an id
// twice. It returns the key of the core.
func putJob(t testing.TB, to store.Store, u lab.User, id uint32, core []byte) string {
	part := madeup.Job{ID: id, Nodes: 1, PerNode: 1, Rank: madeup.Except(nil)}.Part(0)
	part.Job.UID, part.Job.User, part.Job.Name = uint32(u.UID), u.Name, "of-"+u.Name
	job, item := storekey.Job{Cluster: lab.Name, UID: uint32(u.UID), ID: id}, archive.CoreItem(part.ID, 0)
	part.Processes[0].Snapshots[0].Core = item
	for item, fill := range map[archive.Item]func(*archive.Writer) error{
		archive.PartItem(part.ID): func(w *archive.Writer) error { return w.WritePart(part) },
		item:                      func(w *archive.Writer) error { return archive.NewPool(1).WriteCore(w, item, bytes.NewReader(core)) },
	} {
		var data bytes.Buffer
		w := archive.NewWriter(&data)
		must(t, fill(w))
		must(t, w.Close())
		put(t, to, job.Key(item), data.Bytes())
	}
	put(t, to, storekey.Marker{Name: slurm.JobName{Base: id}, Job: job}.Key(), nil)
	return job.Key(item)
}
