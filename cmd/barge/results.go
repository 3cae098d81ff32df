package main

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/barge/barge/cmd/barge/internal/client"
	"github.com/barge/barge/cmd/barge/internal/exit"
	"github.com/barge/barge/cmd/barge/internal/report"
	"github.com/barge/barge/shared/export"
)

func newResultsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "results BATCH",
		Short: "Download a batch's results",
		Long:  "Download the finished rows of a batch, in input order. It need not have ended.",
		Args:  requireArgs(1, 1, "one batch id"),
	}
	var selection client.Selection
	outputOptions := addOutputFlags(command, "write to `FILE` (default: standard output)")
	command.Flags().BoolVar(&selection.DeadLetters, "dead-letters", false,
		"only the rows that failed permanently, each with its request")
	command.Flags().BoolVar(&selection.Retries, "retries", false, "merge in the results of the batch's retries")
	return makeClientCommand(command, func(ctx context.Context, server remoteServer, args []string) error {
		target, format, err := outputOptions.prepare()
		if err != nil {
			return err
		}
		selection.Format = format
		if selection.DeadLetters && (format != export.JSONL || selection.Retries) {
			return exit.Invalidf(
				"--dead-letters gives the JSONL of one batch; it goes with neither another format nor --retries",
			)
		}
		if format.MediaType != export.JSONL.MediaType && server.printsJSON {
			return exit.Invalidf("choose either --json or the format %s", format.Name)
		}
		b, err := server.GetBatch(ctx, args[0])
		if err != nil {
			return err
		}
		target.Endpoint = b.Endpoint
		err = target.Write(func(w io.Writer) error { return server.DownloadResults(ctx, b.ID, selection, w) })
		if err == nil && !b.Status.HasEnded() {
			fmt.Fprintf(os.Stderr, "The batch is %s: these are only the rows finished so far.\n", report.FormatState(b))
		}
		return err
	})
}
