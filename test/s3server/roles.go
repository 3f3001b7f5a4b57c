//go:build linux

package s3server

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/minio/minio-go/v7/pkg/credentials"
)

// Roles are the credentials files of accounts that the shipped policies confine.
type Roles struct{ Node, Gateway, Prune string }

// ApplyPolicies makes the accounts, with the policies of a folder filled in for a
// store at prefix. versitygw has only bucket policies, and MinIO applies those only
// to anonymous requests, so each form is tested on one of them.
func (s *Server) ApplyPolicies(ctx context.Context, folder, prefix string) (roles Roles, err error) {
	read := func(name string) (string, error) {
		text, err := os.ReadFile(filepath.Join(folder, name+".json"))
		return strings.NewReplacer("BUCKET", s.Bucket, "PREFIX", prefix).Replace(string(text)), err
	}
	for name, file := range map[string]*string{"node": &roles.Node, "gateway": &roles.Gateway, "prune": &roles.Prune} {
		var keys credentials.Value
		policy, err := read(name)
		if err == nil && MinIO() {
			keys, err = s.assumeRole(policy)
		} else if err == nil {
			keys, err = s.createUser(ctx, strings.ToUpper(name)+"_ACCOUNT")
		}
		if *file = filepath.Join(s.dir, name+".credentials"); err == nil {
			err = writeCredentials(*file, keys)
		}
		if err != nil {
			return roles, fmt.Errorf("the %s's account: %w", name, err)
		}
	}
	if MinIO() {
		return roles, nil
	}
	policy, err := read("bucket")
	if err != nil {
		return roles, err
	}
	client, err := s.Client()
	if err != nil {
		return roles, err
	}
	return roles, client.SetBucketPolicy(ctx, s.Bucket, policy)
}

func (s *Server) assumeRole(policy string) (credentials.Value, error) {
	keys, err := credentials.NewSTSAssumeRole(s.Endpoint,
		credentials.STSAssumeRoleOptions{AccessKey: accessKey, SecretKey: s.secret, Policy: policy, Location: s.Region})
	if err != nil {
		return credentials.Value{}, err
	}
	return keys.GetWithContext(nil)
}

func (s *Server) createUser(ctx context.Context, name string) (credentials.Value, error) {
	keys := credentials.Value{AccessKeyID: name, SecretAccessKey: rand.Text()}
	cmd := exec.CommandContext(ctx, "versitygw", "admin", "--endpoint-url", s.Endpoint, "--access", accessKey, "--secret", s.secret,
		"create-user", "--access", name, "--secret", keys.SecretAccessKey, "--role", "user")
	cmd.Env = []string{}
	if out, err := cmd.CombinedOutput(); err != nil {
		return keys, fmt.Errorf("%w: %s", err, out)
	}
	return keys, nil
}
