package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/barge/barge/cmd/barge/internal/exit"
	"github.com/barge/barge/cmd/barge/internal/report"
	"github.com/barge/barge/shared/api"
)

func newChangeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "change BATCH",
		Short: "Change a batch's priority or deadline",
		Args:  requireArgs(1, 1, "one batch id"),
	}
	flags := command.Flags()
	priority := flags.Int("priority", 0, "a priority `N` from -100 to 100; higher runs first")
	window := flags.String("completion-window", "", "expire the batch this `DURATION` after its creation, from 1s to 30d")
	return makeClientCommand(command, func(ctx context.Context, server remoteServer, args []string) error {
		change := api.BatchChange{CompletionWindow: api.OrNull(*window)}
		if flags.Changed("priority") {
			change.Priority = priority
		} else if *window == "" {
			return exit.Invalidf("give --priority or --completion-window")
		}
		b, err := server.ChangeBatch(ctx, args[0], change)
		if err != nil {
			return err
		}
		return server.printResponse(b, func() { report.PrintStatus(os.Stdout, b) })
	})
}
