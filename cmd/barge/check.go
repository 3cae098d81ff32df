package main

import (
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/barge/barge"
	"github.com/barge/barge/cmd/barge/internal/exit"
	"github.com/barge/barge/cmd/barge/internal/terminal"
	"github.com/barge/barge/internal/integrity"
)

func newCheckCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "check",
		Short: "Verify the stored data, or repair it",
		Long: `Verify all data in a data directory, and list what is damaged or orphaned.
It changes nothing, and exits with status 1 on damage. Stop the server first.

--repair recovers every batch and output that can be read, and lists what is lost.
It preserves the damaged files, and can be repeated if it is interrupted.
It sends nothing upstream: rows whose results are lost wait for barge retry.`,
		Example: "  barge check --data barge-data\n  barge check --data barge-data --repair",
		Args:    requireArgs(0, 0, "no arguments"),
	}
	options := barge.Options{Log: newLogger(slog.LevelWarn)}
	flags := command.Flags()
	flags.StringVar(&options.DataDir, "data", "barge-data", "the data directory `DIR`")
	shouldRepair := flags.Bool("repair", false, "recover what can be read, so that the server starts again")
	shouldPrintJSON := flags.Bool("json", false, "print only data, as JSON")
	command.RunE = func(command *cobra.Command, _ []string) error {
		run := barge.Check
		if *shouldRepair {
			run = barge.Repair
		}
		report, err := run(exit.WithInterrupt(command.Context()), options)
		if err != nil {
			return err
		}
		if *shouldPrintJSON {
			err = printJSON(report)
		} else {
			printCheckReport(report)
		}
		if err != nil || !report.IsDamaged {
			return err
		}
		return &barge.DamageError{Directory: options.DataDir, Findings: report.Findings.Filter(integrity.Damaged)}
	}
	return command
}

func printCheckReport(report *barge.CheckReport) {
	for _, finding := range report.Findings {
		fmt.Printf("%-9s  %s\n", finding.Kind, terminal.EscapeLine(finding.String()))
	}
	switch {
	case report.IsDamaged:
	case report.OriginalsDirectory != "":
		fmt.Fprintf(os.Stderr, "Repaired: the server can start. The damaged files and this report are in %s; "+
			"delete that directory when you no longer need them.\n", report.OriginalsDirectory)
	default:
		fmt.Fprintln(os.Stderr, "No damage found.")
	}
}
