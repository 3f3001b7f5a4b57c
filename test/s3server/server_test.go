//go:build linux

package s3server

import (
	"net"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

func TestRestartKeepsPortAndData(t *testing.T) {
	s, err := Start(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer s.Stop()
	address := strings.TrimPrefix(s.Endpoint, "http://")
	client, err := minio.New(address, &minio.Options{
		Creds:  credentials.NewFileAWSCredentials(s.CredentialsFile, "default"),
		Region: s.Region,
	})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := client.PutObject(t.Context(), s.Bucket, "kept", strings.NewReader("abc"), 3, minio.PutObjectOptions{}); err != nil {
		t.Fatal(err)
	}

	s.Stop()
	if conn, err := net.Dial("tcp", address); err == nil {
		_ = conn.Close()
		t.Fatal("the stopped server still listens")
	}

	if err := s.Restart(); err != nil {
		t.Fatal(err)
	}
	info, err := client.StatObject(t.Context(), s.Bucket, "kept", minio.StatObjectOptions{})
	if err != nil || info.Size != 3 {
		t.Fatalf("after the restart: size %d, error %v", info.Size, err)
	}
}

func TestMissingProgramSaysHowToInstall(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	if _, err := Start(t.TempDir()); err == nil || !strings.Contains(err.Error(), "install it with") {
		t.Fatalf("got %v", err)
	}
}
