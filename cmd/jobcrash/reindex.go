package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/jobcrash/jobcrash/internal/storage/store"
	"github.com/jobcrash/jobcrash/internal/storage/storekey"
)

func reindexCommand() *cobra.Command {
	return &cobra.Command{
		Use: "reindex", Short: "Enter the jobs of an earlier release in the store's calendar, which makes list fast", Args: operands,
		RunE: verb(func(cmd *cobra.Command, _ []string, out io.Writer) error {
			cfg, err := loadConfig(cmd)
			if err != nil {
				return err
			}
			s, err := store.OpenWhole(cfg)
			if err != nil {
				return err
			}
			clusters := []string{storekey.Clean(cfg.Cluster)}
			if cfg.Cluster == "" {
				if clusters, err = s.Folders(cmd.Context(), ""); err != nil {
					return err
				}
			}
			for _, cluster := range clusters {
				added, err := s.Reindex(cmd.Context(), cluster)
				if err != nil {
					return err
				}
				fmt.Fprintf(out, "%s: entries added: %d\n", cluster, added)
			}
			return nil
		}),
	}
}
