package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/base/logging"
	"github.com/jobcrash/jobcrash/internal/site/doctor"
	"github.com/jobcrash/jobcrash/internal/storage/gateway"
	"github.com/jobcrash/jobcrash/internal/storage/store"
)

func serveCommand() *cobra.Command {
	var allClusters bool
	cmd := &cobra.Command{
		Use: "serve", Short: "Run the gateway, through which users read their own jobs without keys", Args: operands,
		RunE: verb(func(cmd *cobra.Command, _ []string, _ io.Writer) error {
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			cfg, err := loadConfig(cmd)
			if err != nil {
				return err
			}
			if allClusters {
				cfg.Cluster = ""
			} else if cfg.Cluster, err = ownCluster(ctx, cfg); err != nil {
				return err
			}
			server, err := gateway.NewServer(ctx, cfg, logging.New(cmp.Or(cfg.Gateway.AuditFile, cfg.LogFile), cfg.LogFormat))
			if err != nil {
				return err
			}
			return server.Serve(ctx)
		}),
	}
	cmd.Flags().BoolVar(&allClusters, "all-clusters", false, "show users their uid's jobs on every cluster in the store, if all share their users")
	return cmd
}

// ownCluster returns the one cluster whose users the gateway knows: on another in the
// same store, a uid may be someone else.
func ownCluster(ctx context.Context, cfg *config.Config) (string, error) {
	if cfg.Cluster != "" {
		return cfg.Cluster, nil
	} else if name := doctor.Cluster(ctx); name != "" {
		return name, nil
	}
	s, err := store.Open(cfg)
	if err != nil {
		return "", err
	}
	names, err := s.Folders(ctx, "")
	if err != nil {
		return "", err
	} else if len(names) != 1 {
		return "", fmt.Errorf("neither Slurm's configuration nor the store tells whose users this gateway serves; set cluster in %s", cfg.Path)
	}
	return names[0], nil
}
