package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/jobcrash/jobcrash/internal/config"
	"github.com/jobcrash/jobcrash/internal/logging"
	"github.com/jobcrash/jobcrash/internal/spool"
	"github.com/jobcrash/jobcrash/internal/upload"
)

func uploadCommand() *cobra.Command {
	return &cobra.Command{
		Use: "upload", Short: "Send what this node's spool still holds (as root)", Args: operands,
		RunE: verb(func(cmd *cobra.Command, _ []string, out io.Writer) error {
			cfg, err := loadConfig(cmd)
			if err != nil {
				return err
			}
			u, err := upload.New(cfg, logging.New(cfg.LogFile, cfg.LogFormat))
			if err != nil {
				return err
			}
			if err := u.Spool(cmd.Context(), spool.At(cfg.Spool)); err != nil {
				return err
			}
			fmt.Fprintf(out, "sent %d objects (%s)\n", u.Objects, config.Size(u.Bytes))
			return nil
		}),
	}
}
