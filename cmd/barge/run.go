package main

import (
	"cmp"
	"log/slog"
	"math"
	"slices"

	"github.com/spf13/cobra"

	"github.com/barge/barge/cmd/barge/internal/exit"
	"github.com/barge/barge/cmd/barge/internal/input"
	"github.com/barge/barge/cmd/barge/internal/localrun"
	"github.com/barge/barge/cmd/barge/internal/output"
	"github.com/barge/barge/shared/config"
)

func newRunCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "run FILE...",
		Short: "Run files to the end, with no server",
		Long: `Run the rows of these files (- for standard input), and write the results in
input order. A file may hold OpenAI batch lines, JSONL, CSV, TSV, Parquet or xlsx.

After Ctrl-C or a crash, the same command resumes where it stopped. After a run
with dead letters, it retries only those.`,
		Example: `  barge run batch.jsonl --upstream http://127.0.0.1:8000/v1 --output results.jsonl
  barge run tickets.csv --model small --template 'Classify: {{text}}' --output labels.csv --reuse labels.csv`,
		Args: requireArgs(1, math.MaxInt, "at least one file"),
	}
	rowFlags := addRowFlags(command)
	source := addConfigFlags(command)
	source.addFleetFlags(command)
	outputOptions := addOutputFlags(command, "write the results to `FILE` (default: standard output)")
	job := localrun.Job{Log: newLogger(slog.LevelError)}
	flags := command.Flags()
	flags.StringVar(&job.Reuse, "reuse", "", "take the successful results in `PREVIOUS_OUTPUT` instead of asking again")
	addDedupeFlag(command, &job.Dedupe)
	redo := addRedoFlag(command)
	addPilotFlag(command, &job.Pilot)
	summaryPath := flags.String("summary", "", summaryUsage)
	flags.IntVar(&job.MaxConcurrency, "max-concurrency", 0, "keep at most `N` calls open to each upstream")
	budget := flags.Float64("budget", 0, "stop, resumably, once the run has cost `USD`; needs prices in --config")
	flags.StringVar(&job.DataDir, "data", "", "keep the state of unfinished runs in `DIR` (default: your cache directory)")

	command.RunE = func(command *cobra.Command, paths []string) error {
		if flags.Changed("max-concurrency") && job.MaxConcurrency < 1 {
			return exit.Invalidf("--max-concurrency must be at least 1")
		}
		if flags.Changed("budget") {
			job.BudgetUSD = budget
			if !(*budget > 0 && *budget <= config.MaxUSD) {
				return exit.Invalidf("--budget must be an amount of US dollars above 0")
			}
		}
		if err := checkPilotFlag(command, job.Pilot); err != nil {
			return err
		}
		if err := applyRedoFlag(&job, redo, outputOptions.path); err != nil {
			return err
		}
		options, err := rowFlags.buildOptions()
		if err != nil {
			return err
		}
		if job.Config, err = source.load(); err != nil {
			return err
		}
		job.Files = input.Files{Paths: paths, Options: options, Limits: job.Config.Limits.Input}
		inputs := slices.Concat(paths, []string{rowFlags.schemaFile, source.File})
		if job.Output, job.Format, err = outputOptions.prepare(inputs...); err != nil {
			return err
		}
		if job.Summary, err = output.PrepareSummary(*summaryPath, append(inputs, job.Reuse, job.Output.Path)...); err != nil {
			return err
		}
		return job.Run(command.Context())
	}
	return command
}

// applyRedoFlag sets job.Redo. Its previous output is that of --reuse, or else outputPath.
func applyRedoFlag(job *localrun.Job, redo *redoFlag, outputPath string) (err error) {
	job.Redo, err = redo.parseKinds()
	if err != nil || len(job.Redo) == 0 {
		return err
	}
	if job.Pilot > 0 {
		return exit.Invalidf("choose either --redo or --pilot")
	}
	if job.Reuse == "" && (outputPath == "" || outputPath == "-") {
		return exit.Invalidf("--redo needs the previous output; name it with --output or --reuse")
	}
	job.Reuse = cmp.Or(job.Reuse, outputPath)
	return nil
}
