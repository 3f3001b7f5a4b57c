package main

import (
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/jobcrash/jobcrash/internal/base/logging"
	"github.com/jobcrash/jobcrash/internal/storage/prune"
	"github.com/jobcrash/jobcrash/internal/storage/store"
)

func pruneCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "prune", Short: "Delete old jobs and abandoned uploads from the store", Args: operands}
	// Unbuffered, so that a run that is cut short has said what it deleted.
	p := prune.Pruner{Out: os.Stdout}
	cmd.Flags().Var(&p.Age, "older-than", "delete jobs older than this, such as 90d (default retention.store_age)")
	cmd.Flags().Var(&p.Size, "max-size", "delete the oldest jobs until the rest fit in this, such as 2TiB (default retention.store_size)")
	cmd.Flag("older-than").DefValue, cmd.Flag("max-size").DefValue = "", ""
	cmd.Flags().BoolVar(&p.DryRun, "dry-run", false, "say what would be deleted, and delete nothing")
	cmd.RunE = verb(func(cmd *cobra.Command, _ []string, _ io.Writer) error {
		cfg, err := loadConfig(cmd)
		if err != nil {
			return err
		}
		if !cmd.Flag("older-than").Changed {
			p.Age = cfg.Retention.StoreAge
		}
		if !cmd.Flag("max-size").Changed {
			p.Size = cfg.Retention.StoreSize
		}
		if p.Store, err = store.OpenWhole(cfg); err != nil {
			return err
		}
		p.Cluster, p.Now, p.Log = cfg.Cluster, time.Now(), logging.New(cfg.LogFile, cfg.LogFormat)
		return p.Run(cmd.Context())
	})
	return cmd
}
