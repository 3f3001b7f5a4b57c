package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/base/version"
	"github.com/jobcrash/jobcrash/internal/site/setup"
)

func setupCommand() *cobra.Command {
	return &cobra.Command{
		Use: "setup node|gateway|remove", Short: "Set this host up as a compute node or as the gateway (as root)",
		Long: "Set this host up, once its configuration is written. It says what it changes, and can be repeated.\n\n" +
			"  node     writes the Epilog script, makes jobcrash the kernel's core handler and enables the upload timer\n" +
			"  gateway  makes a certificate if there is none, and starts the gateway\n" +
			"  remove   gives the kernel its earlier core pattern back",
		Args: operands, ValidArgs: []string{"node", "gateway", "remove"},
		RunE: verb(func(cmd *cobra.Command, args []string, _ io.Writer) error {
			if cobra.OnlyValidArgs(cmd, args) != nil {
				return usageError{fmt.Errorf("setup takes node, gateway or remove, not %q", args[0])}
			}
			if os.Geteuid() != 0 {
				return errors.New("only root can set a host up")
			}
			cfg, err := loadConfig(cmd)
			if err != nil && args[0] != "remove" {
				return err
			} else if err != nil {
				warn("%v", err)
				cfg = config.Default() // any pattern is better than a handler that is gone
			}
			if cfg.Path, err = filepath.Abs(configPath(cmd)); err != nil {
				return err
			}
			host := setup.Host{Config: cfg, Prefix: version.Prefix(), Root: "/", Out: os.Stdout}
			switch args[0] {
			case "node":
				return host.Node(cmd.Context())
			case "gateway":
				if _, err := ownCluster(cmd.Context(), cfg); err != nil {
					return err
				}
				return host.Gateway(cmd.Context())
			}
			return host.Remove()
		}),
	}
}
