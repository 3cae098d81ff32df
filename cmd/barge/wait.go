package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/barge/barge/cmd/barge/internal/exit"
)

func newWaitCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "wait BATCH",
		Short: "Wait until a batch ends, and exit with its status",
		Long: "Show a batch's progress until it ends, through any restart of the server, and exit with its status.\n" +
			"Ctrl-C leaves the batch running.",
		Example: "  barge wait \"$(barge submit tickets.csv --model small)\" --output labels.csv --summary summary.json",
		Args:    requireArgs(1, 1, "one batch id"),
	}
	waitOptions := addWaitFlags(command, "write the results to `FILE` (- for standard output)")
	return makeClientCommand(command, func(ctx context.Context, server remoteServer, args []string) error {
		waiter, err := waitOptions.prepare(server)
		if err != nil {
			return err
		}
		b, err := server.GetBatch(ctx, args[0])
		if err != nil {
			return err
		}
		if b.Cron != nil {
			return exit.Invalidf("%s is a template, which never ends; `barge list --template` shows its runs", b.ID)
		}
		return waiter.waitAndReport(ctx, b.ID)
	})
}
