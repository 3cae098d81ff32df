package main

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/barge/barge/cmd/barge/internal/exit"
	"github.com/barge/barge/cmd/barge/internal/output"
	"github.com/barge/barge/cmd/barge/internal/terminal"
	"github.com/barge/barge/shared/compression"
	"github.com/barge/barge/shared/export"
)

// outputFlags are --output and --format.
type outputFlags struct{ path, format string }

func addOutputFlags(command *cobra.Command, usage string) *outputFlags {
	f := &outputFlags{}
	command.Flags().StringVarP(&f.path, "output", "o", "", usage)
	command.Flags().StringVar(&f.format, "format", "",
		"write results as `FORMAT`: "+export.ListFormatNames()+" (default: by the output's extension, or else jsonl)")
	return f
}

// prepare validates the flags, and checks that the output is writable and is none of inputs.
func (f *outputFlags) prepare(inputs ...string) (*output.Target, *export.Format, error) {
	format, err := f.selectFormat()
	if err != nil {
		return nil, nil, err
	}
	target, err := output.Prepare(f.path, inputs...)
	if err == nil && format.IsBinary() && target.Path == "" && terminal.IsTerminal(os.Stdout) {
		return nil, nil, exit.Invalidf(
			"the format %s is binary, and standard output is a terminal; give --output FILE",
			format.Name,
		)
	}
	return target, format, err
}

func (f *outputFlags) selectFormat() (*export.Format, error) {
	if f.format != "" {
		format := export.FindFormat(f.format)
		if format == nil {
			return nil, exit.Invalidf("--format must be one of %s; got %q", export.ListFormatNames(), f.format)
		}
		return format, nil
	}
	extension := strings.ToLower(filepath.Ext(compression.TrimExtension(f.path)))
	if slices.Contains([]string{".xls", ".xlsm", ".ods", ".tsv", ".arrow", ".feather", ".bz2", ".xz", ".zip"}, extension) {
		return nil, exit.Invalidf(
			"Barge does not write %s files; name the output *.jsonl, *.csv, *.parquet or *.xlsx",
			extension,
		)
	}
	return cmp.Or(export.FindFormatByExtension(extension), export.JSONL), nil
}

// printJSON writes data, and nothing else, to standard output.
func printJSON(data any) error { return new(output.Target).WriteJSON(data) }
