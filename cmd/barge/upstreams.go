package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/barge/barge/cmd/barge/internal/report"
)

func newUpstreamsCommand() *cobra.Command {
	return makeClientCommand(&cobra.Command{
		Use:   "upstreams",
		Short: "Show the state of each upstream and replica (needs an admin key)",
		Args:  requireArgs(0, 0, "no arguments"),
	}, func(ctx context.Context, server remoteServer, _ []string) error {
		upstreams, err := server.ListUpstreams(ctx)
		if err != nil {
			return err
		}
		return server.printResponse(upstreams, func() { report.PrintUpstreams(os.Stdout, upstreams) })
	})
}
