package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/barge/barge/cmd/barge/internal/client"
	"github.com/barge/barge/cmd/barge/internal/exit"
	"github.com/barge/barge/cmd/barge/internal/report"
)

func newListCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "list",
		Short: "List batches, newest first",
		Long:  "List the batches of the key's workspace, newest first. An admin key sees every workspace.",
		Args:  requireArgs(0, 0, "no arguments"),
	}
	var filter client.Filter
	flags := command.Flags()
	listsAll := flags.Bool("all", false, "list every batch that the key may see, however many")
	flags.IntVar(&filter.Limit, "limit", 20, "list at most `N`")
	flags.StringVar((*string)(&filter.Status), "status", "",
		"only those with this `STATUS`, such as in_progress, completed or scheduled")
	flags.StringVar(&filter.TemplateID, "template", "", "only the runs of the template with this `ID`")
	flags.BoolVar(&filter.TemplatesOnly, "templates-only", false, "only templates, including cancelled ones")
	metadata := flags.StringArray("metadata", nil, "only those with the label `NAME=VALUE`; may be repeated")
	flags.StringVar(&filter.KeyName, "key", "", "only those that the key with this `NAME` created")
	flags.StringVar(&filter.Search, "search", "", "only those whose id, file name or metadata contains these `WORDS`")
	return makeClientCommand(command, func(ctx context.Context, server remoteServer, _ []string) (err error) {
		for _, name := range []string{"status", "template", "key", "search"} {
			// An unset shell variable must not turn a filter off.
			if flags.Changed(name) && flags.Lookup(name).Value.String() == "" {
				return exit.Invalidf("--%s must not be empty", name)
			}
		}
		filter.Metadata, err = parseMetadata(*metadata)
		if err != nil {
			return err
		}
		if len(filter.Metadata) < len(*metadata) {
			return exit.Invalidf("--metadata has the same NAME twice, but a batch has one value for each")
		}
		if filter.Limit < 1 {
			return exit.Invalidf("--limit must be at least 1")
		}
		if *listsAll && !flags.Changed("limit") {
			filter.Limit = 0
		}
		batches, hasMore, err := server.ListBatches(ctx, filter)
		if err != nil {
			return err
		}
		if hasMore {
			defer fmt.Fprintf(os.Stderr, "These are the newest %d; --all lists the rest.\n", len(batches))
		}
		return server.printResponse(batches, func() { report.PrintBatches(os.Stdout, batches) })
	})
}
