package export

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/spool"
	"github.com/barge/barge/shared/tabular"
	"github.com/barge/barge/shared/tabular/parquet"
	"github.com/barge/barge/shared/tabular/xlsx"
)

// Format is a file format for results.
type Format struct {
	Name      string // the value of --format and ?format=
	Extension string
	MediaType string

	isTyped   bool                                                            // it stores the types of columns
	newWriter func(io.Writer, []tabular.Column, spool.Options) tabular.Writer // nil for JSONL
}

// The formats. All but JSONL are tables, and have the same columns.
var (
	JSONL = &Format{Name: "jsonl", Extension: ".jsonl", MediaType: "application/x-jsonl"}
	CSV   = &Format{
		Name:      "csv",
		Extension: ".csv",
		MediaType: "text/csv; charset=utf-8",
		newWriter: ignoreScratch(tabular.NewCSVWriter),
	}
	Records = &Format{
		Name:      "records",
		Extension: JSONL.Extension,
		MediaType: JSONL.MediaType,
		newWriter: ignoreScratch(tabular.NewRecordsWriter),
	}
	Parquet = &Format{
		Name: "parquet", Extension: ".parquet", MediaType: "application/vnd.apache.parquet",
		isTyped: true, newWriter: ignoreScratch(parquet.NewWriter),
	}
	XLSX = &Format{
		Name: "xlsx", Extension: ".xlsx", MediaType: "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
		isTyped: true, newWriter: xlsx.NewWriter,
	}

	// Formats lists every format. The first that has an extension is the default for files with that extension.
	Formats = []*Format{JSONL, CSV, Records, Parquet, XLSX}
)

func ignoreScratch(
	newWriter func(io.Writer, []tabular.Column) tabular.Writer,
) func(io.Writer, []tabular.Column, spool.Options) tabular.Writer {
	return func(w io.Writer, columns []tabular.Column, _ spool.Options) tabular.Writer {
		return newWriter(w, columns)
	}
}

// IsBinary reports whether a file of format f is not text.
func (f *Format) IsBinary() bool { return f.isTyped }

// FindFormat returns the format with that name in any letter case, or nil.
func FindFormat(name string) *Format {
	return findFormat(func(format *Format) bool { return strings.EqualFold(format.Name, name) })
}

// FindFormatByExtension returns the default format for files with that extension in any letter case, or nil.
func FindFormatByExtension(extension string) *Format {
	return findFormat(func(format *Format) bool { return strings.EqualFold(format.Extension, extension) })
}

func findFormat(matches func(*Format) bool) *Format {
	index := slices.IndexFunc(Formats, matches)
	if index < 0 {
		return nil
	}
	return Formats[index]
}

// ListFormatNames returns the names of Formats, separated by commas.
func ListFormatNames() string {
	var names []string
	for _, format := range Formats {
		names = append(names, format.Name)
	}
	return strings.Join(names, ", ")
}

// Writer writes results in one Format.
type Writer interface {
	// Write writes resultLine, whose request is batchLine.
	Write(batchLine, resultLine []byte) error
	// Finish completes the file.
	Finish() error
	// Close releases temporary files. It must be called, also after Finish.
	Close()
}

// NewWriter returns a Writer to w for the results of input.
func (f *Format) NewWriter(w io.Writer, input Input) (Writer, error) {
	if f == JSONL {
		return newLineWriter(w), nil
	}
	return newTableWriter(w, f, input)
}

// Write writes lines, which are results of b, to w.
func (b *Batch) Write(ctx context.Context, w io.Writer, format *Format, lines Lines) error {
	if format == JSONL { // which needs no input rows
		return WriteJSONL(w, lines)
	}
	if err := format.checkLineCount(b.Record.Total); err != nil {
		return api.BadParam("format", "%s cannot be written: %v.", b.Record.ID, err)
	}
	out, err := format.NewWriter(w, b.describeInput(ctx))
	if err != nil {
		return err
	}
	defer out.Close()
	inputs := b.Inputs(ctx)
	for line, err := range lines {
		if err != nil {
			return err
		}
		input, _, err := inputs.Read(line.Row)
		if err != nil {
			return err
		}
		if err := out.Write(input, line.JSON); err != nil {
			return err
		}
	}
	return out.Finish()
}
