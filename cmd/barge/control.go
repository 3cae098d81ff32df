package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/barge/barge/cmd/barge/internal/report"
	"github.com/barge/barge/cmd/barge/internal/terminal"
	"github.com/barge/barge/shared/api"
)

func newPauseCommand() *cobra.Command {
	return newActionCommand("pause", "Start no more of a batch's rows, or of a template's runs")
}

func newResumeCommand() *cobra.Command {
	return newActionCommand("resume", "Continue a paused batch or template")
}

func newActionCommand(action, summary string) *cobra.Command {
	return makeClientCommand(&cobra.Command{
		Use:   action + " BATCH",
		Short: summary,
		Args:  requireArgs(1, 1, "one batch id"),
	}, func(ctx context.Context, server remoteServer, args []string) error {
		b, err := server.PostAction(ctx, args[0], action, "")
		if err != nil {
			return err
		}
		return server.printState(b)
	})
}

func (r remoteServer) printState(b *api.Batch) error {
	return r.printResponse(b, func() { fmt.Println(terminal.EscapeLine(b.ID), report.FormatState(b)) })
}
