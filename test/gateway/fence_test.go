package gateway_test

import (
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/storage/store"
	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

// Nodes, gateway and prune each have the keys of their policy, and users none.
func TestRealJobFromCrashToPrune(t *testing.T) {
	l := lab.Use(t)
	roles, err := l.S3.ApplyPolicies(t.Context(), "../../contrib/policies", "jobs")
	must(t, err)
	as := func(keys string) string {
		must(t, os.Chmod(keys, 0o600))
		return strings.Replace(l.Config(), lab.CredentialsFile, keys, 1)
	}
	s := newSite(t, l, as(roles.Gateway), "")
	l.SetConfig(as(roles.Node) + s.forUsers + "\n[upload]\nfull_per_user = 1000\n")
	dir := l.Dir(lab.User1)
	job := l.Submit(lab.User1, dir, "srun "+l.Compile(lab.Program{Source: "../e2e/testdata/serial.c"}))
	if r := probe.Show(t, l, job); !r.Origin(t).Core {
		t.Errorf("no core:\n%s", r.Text)
	}
	for _, args := range []string{"stacks ID", "env ID", "report ID", "verify ID", "extract ID out", "fetch ID", "debug ID -- -batch -ex bt"} {
		args := strings.Fields("jobcrash " + strings.Replace(args, "ID", job.ID, 1))
		s.succeed(lab.Command{User: lab.User1, Dir: dir, Args: args})
		if out := l.Run(lab.User2, "", args...); out.Status != 1 || !strings.Contains(out.Stderr, "is not in the store") {
			t.Errorf("%q as another user: %+v", args, out)
		}
	}

	cfg, err := config.Load(s.write("owner.toml", l.Config()))
	must(t, err)
	owner, err := store.Open(cfg)
	must(t, err)
	id, err := strconv.ParseUint(job.ID, 10, 32)
	must(t, err)
	if claims, err := owner.List(t.Context(), "lab/quota/"); err != nil || len(claims) != 1 {
		t.Errorf("the node's claims on the quota: %v, %v", claims, err)
	}
	putJob(t, owner, lab.User2, uint32(id), noise(100))
	for _, u := range []lab.User{lab.User1, lab.User2} {
		wantOnlyOwn(t, u, s.succeed(s.command(u, "show", "--json", job.ID)))
		wantOnlyOwn(t, u, s.succeed(s.command(u, "list", "--json")))
	}

	prune := func(args ...string) string {
		file := s.write("prune.toml", as(roles.Prune)+s.forUsers+"[retention]\nstore_size = 1\n")
		return s.succeed(lab.Command{Args: append([]string{"jobcrash", "prune", "--config", file}, args...)})
	}
	wantText(t, prune("--max-size=1GiB", "--older-than=1d"), "jobs: 0")
	wantText(t, prune("--dry-run"), "would delete job "+job.ID, "jobs: 2")
	wantText(t, prune(), "deleted job "+job.ID, "jobs: 2")
	wantText(t, l.Exec(s.command(lab.User1, "show", job.ID)).Stderr, "is not in the store")
}

func wantOnlyOwn(t *testing.T, u lab.User, text string) {
	t.Helper()
	for _, named := range []lab.User{lab.User1, lab.User2} {
		if strings.Contains(text, `"`+named.Name+`"`) != (named == u) {
			t.Errorf("%s was shown:\n%.2000s", u.Name, text)
		}
	}
}

func fileStore(l *lab.T) string { return "store = 'file://" + l.Dir(lab.Root) + "'\n" }

// All that user2 can ask is asked before and after user1's jobs arrive.
func TestAnothersJobChangesNoAnswer(t *testing.T) {
	t.Parallel()
	for name, base := range map[string]func(*lab.T) string{"s3": ownStore, "file": fileStore, "file, no gateway": fileStore} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := lab.Use(t)
			base, direct := base(l), strings.HasSuffix(name, "no gateway")
			s := newSite(t, l, base, "")
			if direct {
				s.write("user.toml", base)
			}
			own := putJob(t, s.store, lab.User2, 7, noise(100))
			others := strings.Replace(own, "60902", "60901", 1)
			commands := []string{
				"list --json", "list -u user1", "show --json 7", "show 7 -u user1", "show 7 --attempt 2", "show 8", "show 9", "show 9_1",
				"show 8 --cluster other", "fetch 8", "fetch 7 -u user1",
			}
			uris := []string{"object?key=" + others, "object?offset=99999&key=" + others, "object?key=lab/index/7/7.60901.7",
				"object?key=lab/60902/../" + others[4:], "object?key=lab/quota/60902/array.7/7"}
			for _, prefix := range strings.Split(",l,lab/,other/,lab/6090,lab/60901/,lab/60901/7/,lab/60902,lab/609020/,lab/index/,lab/index/8,lab/index/7/,lab/index/8/,lab/quota/,lab/quota/60902/,lab/calendar/,lab/calendar/complete,lab/calendar/20455/", ",") {
				uris = append(uris, "list?prefix="+prefix, "folders?prefix="+prefix)
			}
			ask := func() map[string]any {
				answers := map[string]any{}
				for _, command := range commands {
					answers[command] = l.Exec(s.command(lab.User2, strings.Fields(command)...))
				}
				for _, uri := range uris {
					answers[uri] = s.getAs(lab.User2, "/v1/"+uri)
				}
				return answers
			}
			before := ask()
			putJob(t, s.store, lab.User1, 7, noise(200))
			putJob(t, s.store, lab.User1, 8, noise(200))
			for _, key := range []string{"lab/index/9/9_1.60901.8", "other/60901/8/parts/a.zip", "other/index/8/8.60901.8", "lab/609020/1/a", "lab/quota/60902/array.7/7"} {
				put(t, s.store, key, nil)
			}
			if diff := cmp.Diff(before, ask()); diff != "" {
				t.Errorf("user2 can tell that user1 has jobs:\n%s", diff)
			}
			for u, key := range map[lab.User]string{lab.User1: others, lab.User2: own} {
				wantOnlyOwn(t, u, s.succeed(s.command(u, "show", "--json", "--cluster=lab", "7")))
				if a := s.getAs(u, "/v1/object?key="+key); a.Status != http.StatusOK {
					t.Errorf("%s's own core: %+v", u.Name, a)
				}
			}
			wantOnlyOwn(t, lab.User1, s.succeed(s.command(lab.User1, "show", "--json", "9_1")))
			wantText(t, s.audit(), fmt.Sprintf(`"uid":60902,"admin":false,"auth":"munge","route":"/v1/object","key":%q,"status":404,"denied":true`, others))
		})
	}
}

func TestAdministratorsSeeAllButQuotas(t *testing.T) {
	t.Parallel()
	l := lab.Use(t)
	s := newSite(t, l, ownStore(l), "admins = ['user2']")
	putJob(t, s.store, lab.User1, 7, noise(100))
	put(t, s.store, "lab/quota/60901/array.7/7", nil)
	for _, u := range []lab.User{lab.User2, lab.Root} {
		wantOnlyOwn(t, lab.User1, s.succeed(s.command(u, "list", "--json")))
		s.succeed(s.command(u, "verify", "7"))
		for _, uri := range []string{"/v1/list", "/v1/folders?prefix=lab"} {
			if a := s.getAs(u, uri); strings.Contains(a.Body, "quota") || !strings.Contains(a.Body, "60901") {
				t.Errorf("%s: %+v", uri, a)
			}
		}
	}
	wantText(t, s.audit(), `"uid":60902,"admin":true`)
}

func TestSameUIDOnAnotherClusterIsAnotherUser(t *testing.T) {
	t.Parallel()
	l := lab.Use(t)
	s := newSite(t, l, ownStore(l), "")
	putJob(t, s.store, lab.User1, 7, noise(100))
	put(t, s.store, "other/60901/8/a", []byte("other"))
	put(t, s.store, "other/index/8/8.60901.8", nil)
	s.succeed(s.command(lab.User1, "verify", "7"))
	for _, uri := range []string{"/v1/folders", "/v1/list?prefix=other/60901/", "/v1/list?prefix=other/index/8/", "/v1/object?key=other/60901/8/a"} {
		if user, root := s.getAs(lab.User1, uri), s.getAs(lab.Root, uri); strings.Contains(user.Body, "other") || !strings.Contains(root.Body, "other") {
			t.Errorf("%s: the user got %+v and root %+v", uri, user, root)
		}
	}

	const theirs = "/v1/object?key=other/60901/8/a"
	s.kill()
	s.start("--all-clusters")
	if a := s.getAs(lab.User1, theirs); a.Status != http.StatusOK {
		t.Errorf("where clusters share their users: %+v", a)
	}
	noSlurm := lab.Command{Args: []string{"env", "SLURM_CONF=/none", "jobcrash", "serve", "--config", s.dir + "/serve.toml"}}
	wantText(t, l.Exec(noSlurm).Stderr, "set cluster in")
}
