package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/barge/barge/cmd/barge/internal/report"
	"github.com/barge/barge/shared/api"
)

func newUsageCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "usage",
		Short: "Show a workspace's tokens and cost by day and model",
		Args:  requireArgs(0, 0, "no arguments"),
	}
	var query api.UsageRequest
	command.Flags().StringVar(&query.From, "from", "", "the first `DAY`, as YYYY-MM-DD in UTC")
	command.Flags().StringVar(&query.To, "to", "", "the last `DAY`")
	command.Flags().StringVar(&query.Workspace, "workspace", "", "the workspace's `NAME`, for an admin key")
	return makeClientCommand(command, func(ctx context.Context, server remoteServer, _ []string) error {
		usage, err := server.GetUsage(ctx, query)
		if err != nil {
			return err
		}
		return server.printResponse(usage, func() { report.PrintUsage(os.Stdout, usage) })
	})
}
