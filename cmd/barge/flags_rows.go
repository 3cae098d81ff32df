package main

import (
	"encoding/json/jsontext"
	"errors"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/barge/barge/cmd/barge/internal/exit"
	"github.com/barge/barge/cmd/barge/internal/input"
	"github.com/barge/barge/shared/rows"
)

// rowFlags are the flags that convert input files to rows. run, validate and submit share them.
type rowFlags struct {
	command            *cobra.Command
	parsed             rows.Options
	params, schemaFile string
}

func addRowFlags(command *cobra.Command) *rowFlags {
	f := &rowFlags{command: command}
	flags := command.Flags()
	flags.StringArrayVarP(&f.parsed.Models, "model", "m", nil,
		"the `MODEL` for rows that name none; if repeated, run every row on each")
	flags.IntVar(&f.parsed.Samples, "samples", 0, "request `N` responses for each row and model")
	flags.StringVar(&f.parsed.ColumnPrefix, "column-prefix", "", "start result columns with `PREFIX` (default: barge_)")
	flags.StringVar(&f.parsed.PromptColumn, "prompt-column", "",
		"the `COLUMN` or field that holds the prompt (default: prompt)")
	flags.StringVar(&f.parsed.IDColumn, "id-column", "",
		"the `COLUMN` or field that holds each row's id (default: custom_id or id)")
	flags.StringVar(&f.parsed.Template, "template", "",
		"make each prompt from `TEXT`, with {{column}} filled in; {{image:column}} and {{file:column}} attach files")
	flags.StringVar(&f.parsed.System, "system", "", "a system prompt, as `TEXT`, with {{column}} filled in")
	flags.StringVar(&f.params, "params", "", "body fields as `JSON`, such as '{\"max_tokens\": 100}'")
	flags.StringVar(&f.schemaFile, "schema", "",
		"request responses that match the JSON Schema in `FILE`, and check them")
	flags.StringVar(&f.parsed.Endpoint, "endpoint", "",
		"the `PATH` for rows that name none (default: "+rows.DefaultEndpoint+")")
	flags.IntVar(&f.parsed.Limit, "limit", 0, "take only the first `N` rows")
	flags.StringVar(&f.parsed.Sheet, "sheet", "", "read the sheet `NAME` of a workbook (default: the only one with data)")
	flags.BoolVar(&f.parsed.NoHeader, "no-header", false, "the first line is data; columns are column_1, column_2, ...")
	flags.BoolVar(&f.parsed.EachFile, "each-file", false, "make one row of each file, with the columns path and content")
	flags.BoolVar(&f.parsed.SendExtraFields, "send-extra-fields", false,
		"send the fields of JSONL rows that are not known request parameters")
	rejectRepeatedValues(flags,
		"samples", "column-prefix", "sheet",
		"prompt-column", "id-column", "template", "system", "params", "schema", "endpoint", "limit")
	return f
}

func (f *rowFlags) buildOptions() (rows.Options, error) {
	options := f.parsed
	// A Limit of 0 means no limit, so --limit 0 would run and pay for the whole file.
	if f.command.Flags().Changed("limit") && options.Limit < 1 {
		return options, exit.Invalidf("--limit must be at least 1")
	}
	if f.command.Flags().Changed("samples") && options.Samples < 1 {
		return options, exit.Invalidf("--samples must be at least 1")
	}
	options.Models = slices.Compact(options.Models)
	if len(options.Models) == 1 {
		options.Model = options.Models[0]
		options.Models = nil
	}
	if err := f.checkNotEmpty("column-prefix", "prompt-column", "id-column", "template", "schema"); err != nil {
		return options, err
	}
	if err := f.checkOutputIsOutside(); err != nil {
		return options, err
	}
	var err error
	options.Params, err = parseParams(f.params)
	if err != nil || f.schemaFile == "" {
		return options, err
	}
	text, err := os.ReadFile(f.schemaFile)
	if err != nil {
		return options, exit.Invalidf("--schema: cannot read %s: %w", f.schemaFile, errors.Unwrap(err))
	}
	if options.Schema, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text); err == nil {
		err = options.Schema.Compact()
	}
	if err != nil {
		return options, exit.Invalidf("--schema: %s is not valid JSON: %w", f.schemaFile, err)
	}
	return options, nil
}

// parseParams returns the value of --params, or nil if text is empty.
func parseParams(text string) (jsontext.Value, error) {
	if text == "" {
		return nil, nil
	}
	if !jsontext.Value(text).IsValid() {
		return nil, exit.Invalidf(`--params is not valid JSON; write it like this: --params '{"max_tokens": 100}'`)
	}
	return jsontext.Value(text), nil
}

// checkNotEmpty rejects an empty value of the named flags. It is most likely an
// unset shell variable, and the default would send other requests than intended.
func (f *rowFlags) checkNotEmpty(names ...string) error {
	for _, name := range names {
		flag := f.command.Flags().Lookup(name)
		if flag.Changed && flag.Value.String() == "" {
			return exit.Invalidf("--%s is empty; give it a value, or omit it", name)
		}
	}
	return nil
}

func (f *rowFlags) checkOutputIsOutside() error {
	flags := f.command.Flags()
	outputFlag := flags.Lookup("output")
	if outputFlag == nil {
		return nil
	}
	return input.CheckOutputIsOutside(outputFlag.Value.String(), flags.Args())
}
