package main

import (
	"context"
	"errors"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/barge/barge/shared/api"
)

func newRetryCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "retry BATCH",
		Short: "Run the rows of an ended batch that did not succeed",
		Long: "Make a new batch of the rows that failed or were not run, and print its id.\n" +
			"`barge results --retries BATCH` then gives the two merged. With --redo, so does --output.",
		Example: `  barge retry BATCH --redo truncated --params '{"max_tokens": 2000}' --output labels.csv`,
		Args:    requireArgs(1, 1, "one batch id"),
	}
	redo := addRedoFlag(command)
	excludeFailed := command.Flags().Bool("exclude-failed", false, "with --redo, leave out the rows that did not succeed")
	params := command.Flags().String("params", "", "replace these body fields, given as `JSON`; null removes one")
	create := addCreateFlags(command)
	return makeClientCommand(command, func(ctx context.Context, server remoteServer, args []string) (err error) {
		options := api.RetryOptions{ExcludeFailed: *excludeFailed}
		if options.Include, err = redo.parseKinds(); err != nil {
			return err
		}
		if options.Params, err = parseParams(*params); err != nil {
			return err
		}
		if len(options.Include) > 0 {
			if create.mergedBatchID, err = findOriginalBatch(ctx, server, args[0]); err != nil {
				return err
			}
		}
		return create.createAndReport(ctx, server, nil, func() (*api.Batch, error) {
			return server.RetryBatch(ctx, args[0], options, create.idempotencyKey)
		})
	})
}

// findOriginalBatch follows retry_of from the batch id, and returns the last batch that still exists.
func findOriginalBatch(ctx context.Context, server remoteServer, id string) (originalID string, err error) {
	for next := &id; next != nil; {
		b, err := server.GetBatch(ctx, *next)
		apiError, isAPIError := errors.AsType[*api.Error](err)
		if originalID != "" && isAPIError && apiError.Status == http.StatusNotFound {
			break
		}
		if err != nil {
			return "", err
		}
		originalID = b.ID
		next = b.RetryOf
	}
	return originalID, nil
}
