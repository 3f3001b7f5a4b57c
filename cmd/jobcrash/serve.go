package main

import (
	"cmp"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/jobcrash/jobcrash/internal/gateway"
	"github.com/jobcrash/jobcrash/internal/logging"
)

func serveCommand() *cobra.Command {
	return &cobra.Command{
		Use: "serve", Short: "Run the gateway, through which users read their own jobs without keys", Args: operands,
		RunE: verb(func(cmd *cobra.Command, _ []string, _ io.Writer) error {
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			cfg, err := loadConfig(cmd)
			if err != nil {
				return err
			}
			server, err := gateway.NewServer(ctx, cfg, logging.New(cmp.Or(cfg.Gateway.AuditFile, cfg.LogFile), cfg.LogFormat))
			if err != nil {
				return err
			}
			return server.Serve(ctx)
		}),
	}
}
