package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/barge/barge/cmd/barge/internal/client"
	"github.com/barge/barge/cmd/barge/internal/exit"
	"github.com/barge/barge/cmd/barge/internal/output"
	"github.com/barge/barge/cmd/barge/internal/progress"
	"github.com/barge/barge/cmd/barge/internal/report"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
)

const summaryUsage = "write counts, tokens, cost and duration to `FILE`, as JSON"

// waitFlags are the flags of the commands that can wait for a batch on a server.
type waitFlags struct {
	output      *outputFlags
	summaryPath string
	// mergedBatchID, unless it is empty, makes the output that batch's results merged with those of its retries.
	mergedBatchID string
}

func addWaitFlags(command *cobra.Command, outputUsage string) *waitFlags {
	f := &waitFlags{output: addOutputFlags(command, outputUsage)}
	command.Flags().StringVar(&f.summaryPath, "summary", "", summaryUsage)
	return f
}

// waiter follows a batch to its end, and writes the files that its waitFlags name.
type waiter struct {
	*waitFlags
	server                      remoteServer
	selection                   client.Selection
	resultTarget, summaryTarget *output.Target
}

// prepare validates the flags. inputs are the paths that must not be overwritten.
func (f *waitFlags) prepare(server remoteServer, inputs ...string) (_ *waiter, err error) {
	if f.output.path == "" && f.output.format != "" || f.output.path == "-" && server.printsJSON {
		return nil, exit.Invalidf("give --output FILE for the results")
	}
	w := &waiter{waitFlags: f, server: server}
	w.selection.Retries = f.mergedBatchID != ""
	w.resultTarget, w.selection.Format, err = f.output.prepare(inputs...)
	if err != nil {
		return nil, err
	}
	w.summaryTarget, err = output.PrepareSummary(f.summaryPath, append(inputs, f.output.path)...)
	return w, err
}

// waitAndReport returns the error that gives the command the exit status of the batch id.
func (w *waiter) waitAndReport(ctx context.Context, id string) error {
	b, err := followBatch(ctx, w.server, id)
	if err != nil {
		return err
	}
	if w.summaryTarget != nil {
		if err := w.summaryTarget.WriteJSON(report.NewBatchSummary(b)); err != nil {
			return fmt.Errorf("write the summary: %w", err)
		}
	}
	if err := w.writeResults(ctx, b); err != nil {
		return fmt.Errorf("%w; the results are still on the server, for `barge results %s`", err, b.ID)
	}
	if !w.server.printsJSON {
		report.PrintStatus(os.Stderr, b)
	} else if err := printJSON(b); err != nil {
		return err
	}
	return checkBatchSucceeded(b)
}

func (w *waiter) writeResults(ctx context.Context, b *api.Batch) error {
	if w.output.path == "" || b.RequestCounts.Total == 0 { // its input batch gave it no rows
		return nil
	}
	w.resultTarget.Endpoint = b.Endpoint
	return w.resultTarget.Write(func(out io.Writer) error {
		return w.server.DownloadResults(ctx, cmp.Or(w.mergedBatchID, b.ID), w.selection, out)
	})
}

func followBatch(ctx context.Context, server remoteServer, id string) (*api.Batch, error) {
	ctx = exit.WithInterrupt(ctx)
	display := progress.New(os.Stderr)
	defer display.Clear()
	b, err := server.FollowBatch(ctx, id, display.Show, func(err error) {
		display.PrintMessage(fmt.Sprintf("Still trying: %v.", err))
	})
	if ctx.Err() != nil {
		return nil, fmt.Errorf("stopped waiting; the batch continues, and `barge cancel %s` stops it", id)
	}
	return b, err
}

func checkBatchSucceeded(b *api.Batch) error {
	switch {
	case b.Status != batch.Completed:
		return fmt.Errorf("the batch ended as %s", b.Status)
	case report.CountRetryable(b) > 0:
		return exit.ErrDeadLetters
	}
	return nil
}
