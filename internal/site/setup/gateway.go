//go:build linux

package setup

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/jobcrash/jobcrash/internal/storage/gateway"
	"github.com/jobcrash/jobcrash/internal/storage/store"
)

// startTimeout is how long a gateway may take to answer for the first time.
const startTimeout = time.Minute

// Gateway gives this host a certificate if it has none, starts the gateway, and returns
// once the store can be read through it.
func (h Host) Gateway(ctx context.Context) error {
	url := h.Config.Gateway.URL
	if url == "" {
		return fmt.Errorf(`%s names no gateway; under [gateway], write url = "https://HOST:7468" with this host's name`, h.Config.Path)
	}
	if err := h.setFileModes(); err != nil {
		return err
	}
	if made, err := gateway.MakeCertificate(h.Config); err != nil {
		return err
	} else if made != "" {
		h.say("wrote the certificate %s; copy it to every other node, and its key to none", made)
	}
	// A mistake in the configuration is reported here, and not only in the log of a service that
	// does not start.
	if _, err := gateway.NewServer(ctx, h.Config, slog.New(slog.DiscardHandler)); err != nil {
		return err
	}
	direct, err := store.Open(h.Config)
	if err == nil {
		_, err = direct.Folders(ctx, "")
	}
	if err != nil {
		return err
	}
	remote, err := gateway.OpenStore(h.Config)
	if err == nil {
		err = h.startGateway(ctx)
	}
	if err != nil {
		return err
	}
	for deadline := time.Now().Add(startTimeout); ; {
		// Each call retries for some seconds.
		if _, err := remote.Folders(ctx, ""); err == nil {
			h.say("the gateway answers at %s", url)
			return nil
		} else if !errors.Is(err, store.ErrUnavailable) || time.Now().After(deadline) {
			return fmt.Errorf("%w; jobcrash serve, run by hand, says why it does not start", err)
		}
	}
}

func (h Host) startGateway(ctx context.Context) error {
	if h.hasSystemd() {
		return h.enable(ctx, "jobcrash-serve.service")
	}
	// If one is running already, this one finds the port taken and ends.
	serve := exec.Command(filepath.Join(h.Prefix, "bin/jobcrash"), "serve", "--config", h.Config.Path)
	serve.Dir, serve.SysProcAttr = "/", &syscall.SysProcAttr{Setsid: true}
	h.say("note: this host has no systemd; have it run this at boot: %s", serve)
	return serve.Start()
}
