package main

import (
	"context"

	"github.com/spf13/cobra"
)

func newCancelCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "cancel BATCH",
		Short: "Stop a batch or template permanently, keeping its finished rows",
		Long: "Stop a batch or template permanently. No more rows start. Calls in flight\n" +
			"finish, up to the upstream's timeout, and their responses are kept.",
		Args: requireArgs(1, 1, "one batch id"),
	}
	force := command.Flags().Bool("force", false, "abort the calls in flight, which the upstream may still bill")
	return makeClientCommand(command, func(ctx context.Context, server remoteServer, args []string) error {
		b, err := server.CancelBatch(ctx, args[0], *force)
		if err != nil {
			return err
		}
		return server.printState(b)
	})
}
