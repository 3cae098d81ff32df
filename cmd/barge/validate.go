package main

import (
	"fmt"
	"io"
	"math"
	"os"

	"github.com/spf13/cobra"

	"github.com/barge/barge/cmd/barge/internal/estimate"
	"github.com/barge/barge/cmd/barge/internal/exit"
	"github.com/barge/barge/cmd/barge/internal/input"
	"github.com/barge/barge/cmd/barge/internal/output"
	"github.com/barge/barge/cmd/barge/internal/report"
	"github.com/barge/barge/cmd/barge/internal/terminal"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/rows"
	"github.com/barge/barge/shared/spool"
)

// validationReport is what `barge validate --json` prints.
type validationReport struct {
	Rows        int               `json:"rows"`
	SkippedRows int               `json:"skipped_rows"` // among Rows
	Endpoint    string            `json:"endpoint"`
	Columns     []string          `json:"columns"`
	Models      []*estimate.Model `json:"models"`
	Warnings    []string          `json:"warnings"`
}

func newValidateCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "validate FILE...",
		Short: "Check files offline, and estimate their tokens and cost",
		Long: "Check files as `barge run` would, without calling any model, and estimate their\n" +
			"input tokens. With --config, also check the models and estimate the cost.",
		Example: "  barge validate tickets.csv --model small --template 'Classify: {{text}}' --print --limit 3",
		Args:    requireArgs(1, math.MaxInt, "at least one file"),
	}
	rowFlags := addRowFlags(command)
	configFlags := addConfigFlags(command)
	printRows := command.Flags().Bool("print", false, "write the rows as they would run, one OpenAI batch line each")
	asJSON := command.Flags().Bool("json", false, "print the summary as JSON")
	command.RunE = func(_ *cobra.Command, paths []string) error {
		if *printRows && *asJSON {
			return exit.Invalidf("choose either --print or --json")
		}
		options, err := rowFlags.buildOptions()
		if err != nil {
			return err
		}
		cfg, err := configFlags.load()
		if err != nil {
			return err
		}
		v := validator{files: input.Files{Paths: paths, Options: options, Limits: cfg.Limits.Input}, cfg: cfg}
		v.checksRoutes = configFlags.File != "" && len(cfg.Models) > 0
		if *printRows {
			return v.printRows()
		}
		validation, err := v.validate(func([]byte) error { return nil })
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(validation)
		}
		validation.print(os.Stdout)
		return nil
	}
	return command
}

type validator struct {
	files        input.Files
	cfg          *config.Config
	checksRoutes bool
}

func (v validator) validate(emit func(line []byte) error) (*validationReport, error) {
	var estimator estimate.Estimator
	summary, err := v.files.Read(func(line []byte) error {
		estimator.Add(line)
		return emit(line)
	})
	if err == nil && v.checksRoutes {
		err = summary.CheckRoutes(v.cfg)
	}
	if err != nil {
		return nil, err
	}
	return &validationReport{
		Rows: summary.Rows, SkippedRows: summary.SkippedRows, Endpoint: summary.Endpoint, Columns: summary.Columns,
		Models: estimator.ListModels(v.cfg, summary.Endpoint), Warnings: summary.Warnings,
	}, nil
}

// printRows spools the rows until all are valid, so that a pipe never receives a partial batch.
func (v validator) printRows() error {
	target, err := output.Prepare("", v.files.Paths...)
	if err != nil {
		return err
	}
	lines := spool.New(spool.Options{})
	defer lines.Close()
	validation, err := v.validate(lines.WriteLine)
	if err != nil {
		return err
	}
	defer validation.print(os.Stderr)
	return target.Write(func(w io.Writer) error {
		var plain []byte
		return lines.ForEachLine(func(line []byte) error {
			if rows.ParseLine(line).Skipped {
				return nil
			}
			plain = append(rows.AppendPlain(plain[:0], line, validation.Endpoint), '\n')
			_, err := w.Write(plain)
			return err
		})
	})
}

func (v *validationReport) print(w io.Writer) {
	fmt.Fprintf(w, "Valid: %s for %s.\n", report.FormatCount(v.Rows, "row"), v.Endpoint)
	if v.SkippedRows > 0 {
		fmt.Fprintf(w, "Skipped: %s with an empty prompt.\n", report.FormatCount(v.SkippedRows, "row"))
	}
	for _, m := range v.Models {
		fmt.Fprintf(w, "%s: %s\n", terminal.EscapeLine(m.Name), report.FormatCount(m.Rows, "row"))
		fmt.Fprintf(w, "  input:  about %s tokens%s\n", report.FormatNumber(m.InputTokens),
			formatCost("about", m.InputCostUSD))
		if m.UncountedMedia > 0 {
			fmt.Fprintf(w, "          and %s, not counted\n", report.FormatCount(m.UncountedMedia, "attachment"))
		}
		if m.MaxOutputTokens == nil {
			fmt.Fprintln(w, "  output: unknown, since not every row sets max_tokens")
		} else if *m.MaxOutputTokens > 0 {
			fmt.Fprintf(w, "  output: at most %s tokens%s\n", report.FormatNumber(*m.MaxOutputTokens),
				formatCost("at most", m.MaxOutputCostUSD))
		}
		if m.InputCostUSD == nil {
			fmt.Fprintln(w, "  cost:   unknown without a price in --config")
		}
	}
	fmt.Fprintln(w,
		"Tokens are estimated from the length of the text, not with the model's tokenizer, and for one attempt a row.")
}

func formatCost(bound string, usd *float64) string {
	if usd == nil {
		return ""
	}
	return fmt.Sprintf(", %s %s", bound, report.FormatDollars(*usd))
}
