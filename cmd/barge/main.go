// Command barge runs batches of LLM requests: locally, as a server, or as the client of a server.
package main

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/barge/barge/cmd/barge/internal/exit"
	"github.com/barge/barge/cmd/barge/internal/terminal"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/rows"
)

func main() {
	limitHeapGrowth()
	hasStarted := false
	root := newRootCommand()
	root.PersistentPreRun = func(*cobra.Command, []string) { hasStarted = true }
	command, err := root.ExecuteC()
	switch {
	case err != nil && !hasStarted: // cobra rejected the command line
		fmt.Fprintf(os.Stderr, "barge: %s\nTry `%s --help`.\n", terminal.EscapeLine(err.Error()), command.CommandPath())
		os.Exit(exit.Invalid)
	case err != nil && !errors.Is(err, exit.ErrDeadLetters):
		printError(err)
	}
	os.Exit(exit.Status(err))
}

func newRootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use: "barge",
		Long: `Barge runs batches of LLM requests against any model server, as fast as that
server accepts them, and keeps every result through a crash.

Exit status: 0 every row succeeded, 1 the run could not be done,
2 wrong usage or an invalid file, 3 finished with dead letters.`,
		Version:       getVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	addGroup(root, "On this machine:", newRunCommand(), newValidateCommand(), newServeCommand(), newCheckCommand(),
		newBackupCommand(), newRestoreCommand(), newNatsConfigCommand())
	addGroup(root, "Against a server:", newSubmitCommand(), newListCommand(), newStatusCommand(), newWaitCommand(),
		newResultsCommand(), newCancelCommand(), newPauseCommand(), newResumeCommand(), newChangeCommand(), newRetryCommand(),
		newTriggerCommand(), newDeleteCommand(), newUsageCommand(), newUpstreamsCommand(), newKeysCommand(),
		newHealthCommand())
	root.AddCommand(newVersionCommand())
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
		command.Flags().SortFlags = false
		root.AddCommand(command)
	}
}

// requireArgs accepts from minCount to maxCount non-empty arguments. Its error contains description.
func requireArgs(minCount, maxCount int, description string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		// An empty argument is most likely an unset shell variable.
		if len(args) < minCount || len(args) > maxCount || slices.Contains(args, "") {
			return fmt.Errorf("%s takes %s", command.Name(), description)
		}
		return nil
	}
}

// printError prints err, and the remaining problems if err describes an invalid file.
func printError(err error) {
	fmt.Fprintln(os.Stderr, "barge:", terminal.EscapeLine(err.Error()))
	var problems []rows.Problem
	if invalid, ok := errors.AsType[*rows.InvalidError](err); ok {
		problems = invalid.Problems
	} else if apiError, ok := errors.AsType[*api.Error](err); ok {
		problems = apiError.Problems
	}
	for _, problem := range problems[min(1, len(problems)):] {
		fmt.Fprintln(os.Stderr, " ", terminal.EscapeLine(problem.String()))
	}
}
