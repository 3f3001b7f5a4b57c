//go:build linux

package store

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/minio/minio-go/v7"
)

const (
	policies = "../../../contrib/policies"
	lookKey  = "lab/looks/1000.7/running.n1.7"
)

func TestPoliciesGiveEachRoleItsRightsAndNoMore(t *testing.T) {
	server, cfg := startServer(t)
	roles, err := server.ApplyPolicies(t.Context(), policies, "some/prefix")
	must(t, err)
	client, err := server.Client()
	must(t, err)
	owner, ctx := mustOpenWhole(t, cfg), t.Context()
	list := func(prefix string) func(*Whole) error {
		return func(s *Whole) error { _, err := s.List(ctx, prefix); return err }
	}
	operations := map[string]func(*Whole) error{
		"put":         func(s *Whole) error { return put(t, s, "lab/quota/1000/array.7/7", nil) },
		"put-large":   func(s *Whole) error { return put(t, s, partKey, noise(testPartSize+1)) },
		"list":        list("lab/1000/7/"),
		"quota":       list("lab/quota/1000/array.7/"),
		"folders":     func(s *Whole) error { _, err := s.Folders(ctx, ""); return err },
		"get":         func(s *Whole) error { _, err := get(t, s, partKey, 0, -1); return err },
		"delete":      func(s *Whole) error { return s.Delete(ctx, partKey) },
		"get-look":    func(s *Whole) error { _, err := get(t, s, lookKey, 0, -1); return err },
		"delete-look": func(s *Whole) error { return s.Delete(ctx, lookKey) },
		"uploads":     func(s *Whole) error { _, err := s.Uploads(ctx); return err },
		"abort": func(s *Whole) error {
			id, err := client.NewMultipartUpload(ctx, server.Bucket, "some/prefix/"+partKey, minio.PutObjectOptions{})
			must(t, err)
			return s.Discard(ctx, Upload{Key: partKey, id: id})
		},
	}
	for file, rights := range map[string]string{
		roles.Node:    " list quota folders put put-large get-look delete-look ",
		roles.Gateway: " list quota folders get get-look ",
		roles.Prune:   " list quota folders delete delete-look uploads abort ",
	} {
		role := *cfg
		role.S3.CredentialsFile = file
		inside := mustOpenWhole(t, &role)
		role.Store = "s3://" + server.Bucket + "/some/prefix-other"
		outside := mustOpenWhole(t, &role)
		for name, operation := range operations {
			must(t, put(t, owner, partKey, noise(9)))
			must(t, put(t, owner, lookKey, noise(9)))
			err := operation(inside)
			if allowed := strings.Contains(rights, " "+name+" "); allowed && err != nil || !allowed && !denied(err) {
				t.Errorf("%s with the rights%s: %v", name, rights, err)
			}
			// S3 cannot confine a listing of uploads to a prefix.
			if err := operation(outside); name != "uploads" && !denied(err) {
				t.Errorf("%s outside the store with the rights%s: %v", name, rights, err)
			}
		}
		if _, err := get(t, inside, "lab/1000/7/absent", 0, -1); file == roles.Gateway && !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("the gateway cannot tell that an object is missing: %v", err)
		}
	}
}

func denied(err error) bool { return errors.Is(err, ErrDenied) }

// Each server tests one form, so they must not drift apart.
func TestBucketPolicyIsTheRolesPolicies(t *testing.T) {
	read := func(name string) []map[string]any {
		var policy struct{ Statement []map[string]any }
		text, err := os.ReadFile(policies + "/" + name + ".json")
		must(t, errors.Join(err, json.Unmarshal(text, &policy)))
		return policy.Statement
	}
	var want []map[string]any
	for _, role := range []string{"node", "gateway", "prune"} {
		for _, statement := range read(role) {
			statement["Principal"] = map[string]any{"AWS": strings.ToUpper(role) + "_ACCOUNT"}
			want = append(want, statement)
		}
	}
	if diff := cmp.Diff(want, read("bucket")); diff != "" {
		t.Error(diff)
	}
}
