//go:build linux

// Package s3server runs a real S3 server, versitygw, on loopback for tests and
// the demo. It keeps everything in one directory and dies with its parent.
package s3server

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

const (
	accessKey    = "jobcrash"
	startTimeout = time.Minute
)

// errExited marks a server that ended before it answered, as it does when
// another process took its port first.
var errExited = errors.New("versitygw exited")

// Server is a running S3 server with one bucket. Its methods are not safe for
// concurrent use.
type Server struct {
	Endpoint        string // http://127.0.0.1:PORT
	Region          string
	Bucket          string
	CredentialsFile string // AWS shared-credentials format, readable by all

	dir     string
	address string
	secret  string
	process *os.Process
	exited  chan struct{}
}

// Start runs the versitygw on PATH, with its data and log in dir, and returns
// once the bucket exists.
func Start(dir string) (*Server, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	s := &Server{
		Region:          "us-east-1",
		Bucket:          "jobcrash",
		CredentialsFile: filepath.Join(dir, "credentials"),
		dir:             dir,
		secret:          rand.Text(),
	}
	if err := os.MkdirAll(filepath.Join(dir, "data"), 0o755); err != nil {
		return nil, err
	}
	if err := s.writeCredentials(); err != nil {
		return nil, err
	}
	for range 3 {
		if s.address, err = freeAddress(); err != nil {
			return nil, err
		}
		s.Endpoint = "http://" + s.address
		if err = s.Restart(); !errors.Is(err, errExited) {
			break
		}
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Stop kills the server and waits for it. Stopping it twice is harmless.
func (s *Server) Stop() {
	if s.process == nil {
		return
	}
	_ = s.process.Kill() // fails only when it has ended already
	<-s.exited
	s.process = nil
}

// Restart stops the server if it runs, and starts it on the same port and data.
func (s *Server) Restart() error {
	s.Stop()
	logPath := filepath.Join(s.dir, "versitygw.log")
	if err := s.spawn(logPath); err != nil {
		return err
	}
	if err := s.awaitBucket(); err != nil {
		s.Stop()
		output, _ := os.ReadFile(logPath)
		return fmt.Errorf("starting the S3 server on %s: %w\n%s", s.address, err, output)
	}
	return nil
}

func (s *Server) writeCredentials() error {
	text := fmt.Sprintf("[default]\naws_access_key_id = %s\naws_secret_access_key = %s\n", accessKey, s.secret)
	if err := os.WriteFile(s.CredentialsFile, []byte(text), 0o644); err != nil {
		return err
	}
	return os.Chmod(s.CredentialsFile, 0o644) // whatever the umask
}

func (s *Server) spawn(logPath string) error {
	log, err := os.Create(logPath)
	if err != nil {
		return err
	}
	defer log.Close()

	cmd := exec.Command("versitygw", "--quiet", "--keep-alive", "--port", s.address, "--region", s.Region,
		"posix", filepath.Join(s.dir, "data"))
	// Nothing is inherited: VGW_* variables would open other ports and services.
	cmd.Env = []string{"ROOT_ACCESS_KEY=" + accessKey, "ROOT_SECRET_KEY=" + s.secret}
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}

	started, exited := make(chan error), make(chan struct{})
	go func() {
		// The kernel sends Pdeathsig when the forking thread ends, not the process.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(exited)
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // the log says why it ended
		}
	}()
	if err := <-started; err != nil {
		return fmt.Errorf("%w; install it with: go install github.com/versity/versitygw/cmd/versitygw@v1.8.0", err)
	}
	s.process, s.exited = cmd.Process, exited
	return nil
}

// awaitBucket makes the bucket as soon as the server answers. The secret is
// random, so no other server on the port can pass for this one.
func (s *Server) awaitBucket() error {
	client, err := minio.New(s.address, &minio.Options{
		Creds:      credentials.NewStaticV4(accessKey, s.secret, ""),
		Region:     s.Region,
		MaxRetries: 1,
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	for {
		err := client.MakeBucket(ctx, s.Bucket, minio.MakeBucketOptions{Region: s.Region})
		if err == nil || minio.ToErrorResponse(err).Code == minio.BucketAlreadyOwnedByYou {
			return nil
		}
		select {
		case <-s.exited:
			return errExited
		case <-ctx.Done():
			return fmt.Errorf("no bucket after %v: %w", startTimeout, err)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}
