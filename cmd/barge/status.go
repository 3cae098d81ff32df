package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/barge/barge/cmd/barge/internal/client"
	"github.com/barge/barge/cmd/barge/internal/report"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
)

func newStatusCommand() *cobra.Command {
	return makeClientCommand(&cobra.Command{
		Use:   "status [BATCH]",
		Short: "Show a batch's progress, and why it waits",
		Long: "Show a batch's progress, why it waits and what to do about it.\n" +
			"With no id, do so for every unfinished batch.",
		Args: requireArgs(0, 1, "at most one batch id"),
	}, func(ctx context.Context, server remoteServer, args []string) error {
		if len(args) == 0 {
			return printUnfinished(ctx, server)
		}
		b, err := server.GetBatch(ctx, args[0])
		if err != nil {
			return err
		}
		return server.printResponse(b, func() { report.PrintStatus(os.Stdout, b) })
	})
}

func printUnfinished(ctx context.Context, server remoteServer) error {
	var unfinished []api.Batch
	// In reverse order of the status transitions, so that a batch that changes meanwhile is not listed twice.
	for _, status := range []batch.Status{batch.Cancelling, batch.Finalizing, batch.InProgress, batch.Validating} {
		batches, _, err := server.ListBatches(ctx, client.Filter{Status: status})
		if err != nil {
			return err
		}
		unfinished = append(batches, unfinished...)
	}
	return server.printResponse(unfinished, func() { report.PrintUnfinished(os.Stdout, unfinished) })
}
