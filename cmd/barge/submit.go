package main

import (
	"context"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"github.com/barge/barge/cmd/barge/internal/exit"
	"github.com/barge/barge/shared/api"
)

func newSubmitCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "submit FILE...",
		Short: "Send a file to a server as a batch",
		Long: "Send a file (- for standard input) to a server as a batch, and print the batch's id.\n" +
			"Several files, a directory or an s3:// prefix become one batch, with their attachments.",
		Example: `  barge submit tickets.csv --model small --template 'Classify: {{text}}' --output labels.csv
  barge submit digest.jsonl --cron '0 6 * * 1-5' --timezone Europe/Paris`,
		Args: requireArgs(0, math.MaxInt, "a file"),
	}
	rowFlags := addRowFlags(command)
	create := addCreateFlags(command)
	var fields api.BatchFields
	flags := command.Flags()
	flags.StringVar(&fields.InputBatchID, "from-batch", "",
		"in place of a file, take the results of the batch with this `ID`, once it has ended")
	addPilotFlag(command, &fields.Pilot)
	flags.IntVar(&fields.Priority, "priority", 0, "a priority `N` from -100 to 100; higher runs first")
	flags.StringVar(&fields.CompletionWindow, "completion-window", "",
		"expire the batch after this `DURATION`, from 1s to 30d (default: never)")
	flags.StringVar(&fields.WebhookURL, "webhook", "", "post the batch's events to `URL`")
	metadata := flags.StringArray("metadata", nil, "label the batch with `NAME=VALUE`; may be repeated")
	noFallback := flags.Bool("no-fallback", false, "keep every row on the model that it asks for")
	flags.StringVar(&fields.ExecutionMode, "execution-mode", "",
		"the `MODE` proxy sends rows one by one even to a native upstream")
	addDedupeFlag(command, &fields.Dedupe)
	flags.StringSliceVar(&fields.ReuseBatchIDs, "reuse", nil,
		"take the successful results of `BATCH` instead of asking again; may be repeated")
	flags.StringVar(&fields.Cron, "cron", "", "make a template that runs on this five-field `SCHEDULE`")
	flags.StringVar(&fields.Timezone, "timezone", "", "the IANA `ZONE` of --cron (default: UTC)")
	flags.BoolVar(&fields.SkipIfRunning, "skip-if-running", false,
		"skip a tick of --cron while the last run is unfinished")
	flags.BoolVar(&fields.ReusePreviousRun, "reuse-previous-run", false,
		"let each run of --cron take the successful results of the one before it")

	return makeClientCommand(command, func(ctx context.Context, server remoteServer, args []string) (err error) {
		if (len(args) == 0) == (fields.InputBatchID == "") {
			return exit.Invalidf("submit takes either a file or --from-batch ID")
		}
		if err := checkPilotFlag(command, fields.Pilot); err != nil {
			return err
		}
		if fields.Cron != "" && create.shouldWait() {
			return exit.Invalidf("--cron makes a template, which never ends; leave out --wait, --output and --summary")
		}
		if *noFallback {
			fields.Fallback = new(false)
		}
		if fields.Metadata, err = parseMetadata(*metadata); err != nil {
			return err
		}
		if fields.Options, err = rowFlags.buildOptions(); err != nil {
			return err
		}
		inputs := append([]string{rowFlags.schemaFile}, args...)
		return create.createAndReport(ctx, server, inputs, func() (*api.Batch, error) {
			if fields.InputBatchID != "" {
				return server.CreateBatch(ctx, fields, create.idempotencyKey)
			}
			if err := checkOutputCapacity(create.output, args, fields.Options); err != nil {
				return nil, err
			}
			return submitBatch(ctx, server, args, fields, create.idempotencyKey)
		})
	})
}

func parseMetadata(pairs []string) (map[string]string, error) {
	if len(pairs) == 0 {
		return nil, nil
	}
	metadata := map[string]string{}
	for _, pair := range pairs {
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, exit.Invalidf("--metadata takes NAME=VALUE, not %q", pair)
		}
		metadata[name] = value
	}
	return metadata, nil
}

func submitBatch(
	ctx context.Context, server remoteServer, paths []string, fields api.BatchFields, idempotencyKey string,
) (*api.Batch, error) {
	// The upload uses idempotencyKey too: a new file id would make a repeated create a different request.
	file, err := uploadInput(ctx, server, paths, &fields.Options, idempotencyKey)
	if err != nil {
		return nil, err
	}
	// The batch's copy is deleted with the batch, while the upload would never be deleted.
	defer func() { _ = server.DeleteFile(ctx, file.ID) }() // only the error of the create matters to the user
	fields.InputFileID = file.ID
	fields.CopyInputFile = true
	return server.CreateBatch(ctx, fields, idempotencyKey)
}
