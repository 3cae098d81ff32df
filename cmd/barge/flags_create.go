package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/barge/barge/cmd/barge/internal/terminal"
	"github.com/barge/barge/shared/api"
)

// createFlags are the flags of the commands that create a batch on a server.
type createFlags struct {
	*waitFlags
	hasWaitFlag    bool
	idempotencyKey string
}

func addCreateFlags(command *cobra.Command) *createFlags {
	f := &createFlags{}
	command.Flags().BoolVarP(&f.hasWaitFlag, "wait", "w", false,
		"show progress until the batch ends, and exit with its status")
	f.waitFlags = addWaitFlags(command, "wait, and write the results to `FILE` (- for standard output)")
	command.Flags().StringVar(&f.idempotencyKey, "idempotency-key", "",
		"create one batch, however often the command is run with this `KEY`")
	return f
}

func (f *createFlags) shouldWait() bool {
	return f.hasWaitFlag || f.output.path != "" || f.summaryPath != ""
}

// createAndReport calls create and prints the batch's id. With --wait, --output or --summary, it then follows the
// batch to its end. inputs are the paths that --output must not overwrite.
func (f *createFlags) createAndReport(
	ctx context.Context,
	server remoteServer,
	inputs []string,
	create func() (*api.Batch, error),
) error {
	waiter, err := f.prepare(server, inputs...)
	if err != nil {
		return err
	}
	b, err := create()
	if err != nil {
		return err
	}
	if server.printsJSON && !f.shouldWait() {
		return printJSON(b)
	}
	idOutput := os.Stdout
	if server.printsJSON || f.output.path == "-" {
		idOutput = os.Stderr
	}
	fmt.Fprintln(idOutput, terminal.EscapeLine(b.ID))
	if !f.shouldWait() {
		return nil
	}
	return waiter.waitAndReport(ctx, b.ID)
}
