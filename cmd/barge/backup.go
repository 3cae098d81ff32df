package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/barge/barge"
	"github.com/barge/barge/cmd/barge/internal/exit"
	"github.com/barge/barge/shared/backup"
)

func newBackupCommand() *cobra.Command {
	return newTransferCommand("Saved", barge.Backup, &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy all data to a new file",
		Long: `Copy all data to a new file: batches, files, results, spend, events and secrets.

Barge can keep running. The backup is the state at one instant, and holds everything
that was acknowledged before it began.`,
		Example: "  barge backup --data barge-data monday.zip\n" +
			"  barge backup --nats nats://10.0.0.1:4222 --config barge.yaml monday.zip",
	})
}

func newRestoreCommand() *cobra.Command {
	return newTransferCommand("Restored", barge.Restore, &cobra.Command{
		Use:   "restore FILE",
		Short: "Put a backup in a new data directory or on a NATS cluster",
		Long: `Put a backup in a new data directory, or on a NATS server or cluster on which no
service has started yet. Nothing is overwritten. An interrupted restore
can be run again. The configuration's nats.replicas sets the number of replicas.`,
		Example: "  barge restore --data barge-data monday.zip\n" +
			"  barge restore --nats nats://10.0.0.1:4222 --config barge.yaml monday.zip",
	})
}

// newTransferCommand completes command with the flags and the summary that backup and restore share.
func newTransferCommand(
	pastTenseVerb string,
	transfer func(context.Context, barge.Options, string) (*backup.Contents, error),
	command *cobra.Command,
) *cobra.Command {
	options := barge.Options{Log: newLogger(slog.LevelWarn)}
	source := &configFlags{}
	flags := command.Flags()
	flags.StringVar(&options.DataDir, "data", "barge-data", "the data directory `DIR`")
	flags.StringVar(&options.NATS, "nats", "", "use the NATS server or cluster at these comma-separated `URLS` instead")
	flags.StringVarP(&source.File, "config", "c", "", "the configuration `FILE`, for its nats settings")
	command.Args = requireArgs(1, 1, "the backup's file")
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		if flags.Changed("nats") && (flags.Changed("data") || options.NATS == "") {
			return exit.Invalidf("give either --data with a directory or --nats with URLs")
		}
		if args[0] == "-" {
			return exit.Invalidf("a backup is a file, and cannot be standard input or output; give its path")
		}
		if options.Config, err = source.load(); err != nil {
			return err
		}
		contents, err := transfer(exit.WithInterrupt(command.Context()), options, args[0])
		if err != nil {
			return err
		}
		var size uint64
		for _, stream := range contents.Streams {
			size += stream.State.Bytes
		}
		fmt.Fprintf(os.Stderr, "%s %s in %d streams, as of %s.\n", pastTenseVerb, humanize.IBytes(size),
			len(contents.Streams), contents.TakenAt.Format(time.RFC3339))
		if contents.Key != "" && options.NATS != "" {
			fmt.Fprintln(os.Stderr,
				"A cluster stores no API key. Set BARGE_API_KEY on the gateways; "+
					"the old one is in the data directory's file api-key.")
		}
		return nil
	}
	return command
}
