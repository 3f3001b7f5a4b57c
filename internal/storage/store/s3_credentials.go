package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"

	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/jobcrash/jobcrash/internal/base/config"
)

// ErrKeysDenied means that the keys are in a file that is not this user's to read.
var ErrKeysDenied = errors.New("permission denied")

// loadCredentials returns the one source of keys that cfg names, and its
// description. minio-go's chain would try metadata addresses and then go on
// anonymously, as it also does when a key is empty.
func loadCredentials(cfg config.S3) (*credentials.Credentials, string, error) {
	switch {
	case cfg.CredentialsFile != "":
		keys, err := readCredentials(cfg.CredentialsFile, cfg.Profile)
		return keys, fmt.Sprintf("[%s] in %s", cfg.Profile, cfg.CredentialsFile), err
	case cfg.InstanceRole:
		return credentials.NewIAM(""), "the instance role", nil
	}
	id, secret := os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY")
	if id == "" || secret == "" {
		return nil, "", errors.New("no S3 credentials: set s3.credentials_file or s3.instance_role in the configuration, or both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	return credentials.NewStaticV4(id, secret, os.Getenv("AWS_SESSION_TOKEN")), "the environment", nil
}

func readCredentials(path, profile string) (*credentials.Credentials, error) {
	// An ended context keeps a single-sign-on profile from reaching its portal.
	offline, cancel := context.WithCancel(context.Background())
	cancel()
	file := credentials.FileAWSCredentials{Filename: path, Profile: profile}
	value, err := file.RetrieveWithCredContext(&credentials.CredContext{Client: http.DefaultClient, Context: offline})
	if errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("s3.credentials_file: %s: %w", path, ErrKeysDenied)
	}
	if unreadable, ok := errors.AsType[*fs.PathError](err); ok {
		// Not wrapped: fs.ErrNotExist would read as a missing object.
		return nil, fmt.Errorf("s3.credentials_file: %s; it must be a file that this user may read", unreadable.Error())
	}
	if err != nil || value.AccessKeyID == "" || value.SecretAccessKey == "" {
		// The parser's message is left out, since it quotes the line at fault.
		return nil, fmt.Errorf("s3.credentials_file: cannot read keys from %s; it needs the lines [%s], aws_access_key_id = ... and aws_secret_access_key = ... (s3.profile names the section)", path, profile)
	}
	return credentials.NewStaticV4(value.AccessKeyID, value.SecretAccessKey, value.SessionToken), nil
}
