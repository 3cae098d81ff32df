package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/barge/barge/cmd/barge/internal/terminal"
)

func newDeleteCommand() *cobra.Command {
	return makeClientCommand(&cobra.Command{
		Use:   "delete BATCH",
		Short: "Delete an ended batch and its results",
		Args:  requireArgs(1, 1, "one batch id"),
	}, func(ctx context.Context, server remoteServer, args []string) error {
		deleted, err := server.DeleteBatch(ctx, args[0])
		if err != nil {
			return err
		}
		return server.printResponse(deleted, func() { fmt.Println(terminal.EscapeLine(deleted.ID), "deleted") })
	})
}
