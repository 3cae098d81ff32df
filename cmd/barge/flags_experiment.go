package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/barge/barge/cmd/barge/internal/exit"
	"github.com/barge/barge/shared/batch"
)

// redoFlag is --redo.
type redoFlag struct {
	command *cobra.Command
	names   []string
}

func addRedoFlag(command *cobra.Command) *redoFlag {
	f := &redoFlag{command: command}
	command.Flags().StringSliceVar(&f.names, "redo", nil,
		"run again the rows of these `KINDS`, and failed ones: truncated, empty, refused, filtered")
	return f
}

func (f *redoFlag) parseKinds() (kinds []batch.IncompleteKind, err error) {
	// An unset shell variable must not run, and pay for, every row.
	if f.command.Flags().Changed("redo") && len(f.names) == 0 {
		return nil, exit.Invalidf("--redo is empty; give it a value, or omit it")
	}
	for _, name := range f.names {
		kinds = append(kinds, batch.IncompleteKind(strings.TrimSpace(name)))
	}
	if err := batch.CheckIncompleteKinds(kinds); err != nil {
		return nil, exit.Invalidf("--redo: %w", err)
	}
	return kinds, nil
}

func addPilotFlag(command *cobra.Command, rowCount *int) {
	command.Flags().IntVar(rowCount, "pilot", 0, "run `N` random rows, and project the cost, time and failures of all")
}

// checkPilotFlag rejects --pilot 0, which would run, and pay for, every row.
func checkPilotFlag(command *cobra.Command, rowCount int) error {
	if command.Flags().Changed("pilot") && rowCount < 1 {
		return exit.Invalidf("--pilot must be at least 1")
	}
	return nil
}
