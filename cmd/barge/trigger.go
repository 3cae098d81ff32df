package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/barge/barge/shared/api"
)

func newTriggerCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "trigger TEMPLATE",
		Short: "Run a template now",
		Long:  "Start a run of a template that `barge submit --cron` made, and print the run's id.",
		Args:  requireArgs(1, 1, "one template id"),
	}
	create := addCreateFlags(command)
	return makeClientCommand(command, func(ctx context.Context, server remoteServer, args []string) error {
		return create.createAndReport(ctx, server, nil, func() (*api.Batch, error) {
			return server.PostAction(ctx, args[0], "run", create.idempotencyKey)
		})
	})
}
