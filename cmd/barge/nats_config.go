package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/barge/barge/cmd/barge/internal/exit"
	"github.com/barge/barge/internal/natsserver/accounts"
	"github.com/barge/barge/shared/config"
)

func newNatsConfigCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "nats-config",
		Short: "Print the accounts and users for an external NATS server",
		Long: `Print the accounts and users for an external NATS server. Keys appear as hashes.

Barge's services log in with the password in BARGE_NATS_PASSWORD. If that is not
set here, the NATS server must have it in its own environment.

By default the output is for a server that only Barge uses. For a shared server:
  with accounts     Give --existing-accounts, or a key the setting nats_account.
                    Also give --system-account if the server defines one.
  without accounts  Give one key "nats_account: $G". The output then defines no
                    account, since any account disables JetStream for the others.`,
		Example: "  barge nats-config --config barge.yaml > barge-accounts.conf\n" +
			"  barge nats-config --config barge.yaml --system-account SYS > barge-accounts.conf",
		Args: requireArgs(0, 0, "no arguments"),
	}
	source := &configFlags{}
	command.Flags().StringVarP(&source.File, "config", "c", "", "the configuration `FILE`")
	var server accounts.ExternalServer
	command.Flags().BoolVar(&server.HasAccounts, "existing-accounts", false,
		"print entries to include inside the server's own accounts block")
	command.Flags().StringVar(&server.SystemAccount, "system-account", "",
		"the `NAME` of the system account that the server defines; implies --existing-accounts")
	command.RunE = func(*cobra.Command, []string) error {
		cfg, err := source.load()
		if err != nil {
			return err
		}
		if !cfg.HasKeys() {
			return exit.Invalidf("no key is configured, so nobody could connect; give --config or set BARGE_API_KEY")
		}
		if server.ServicePassword, err = config.LookupSecret(accounts.PasswordVariable); err != nil {
			return exit.Invalidf("%w", err)
		}
		accountsConfig, err := accounts.ExternalConfig(cfg, server)
		if err != nil {
			return exit.Invalidf("%w", err)
		}
		_, err = fmt.Print(accountsConfig)
		return err
	}
	return command
}
