// Package rows validates every input format (batch files, inline requests, data sets, tables and lists of prompts)
// and converts it to OpenAI batch lines. Input is read as a stream.
//
// Read selects a reader from fileFormats in formats.go, which is where a new format is added. The reader splits
// the input into rows, line_builder.go converts each to a batch line, and registration.go checks its id, endpoint
// and model against the earlier rows.
package rows

import (
	"cmp"
	"io"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/protocol/endpoint"
	"github.com/barge/barge/shared/spool"
)

// DefaultEndpoint applies when neither a line nor the options name one.
const DefaultEndpoint = endpoint.Chat

// Endpoints are those that a batch of OpenAI's format may use.
var Endpoints = []string{
	endpoint.Chat, endpoint.Responses, endpoint.Embeddings,
	endpoint.Completions, endpoint.Moderations, endpoint.Images,
	endpoint.ImageEdits, endpoint.Rerank, endpoint.Score,
}

// Limits bound an input. A zero field has its default value.
type Limits struct {
	Rows      int
	FileBytes int64
	RowBytes  int64 // a generated line may be twice this: its request and its source
	IDBytes   int
	Depth     int // nesting of JSON
	Models    int // distinct models in one input
}

// DefaultLimits returns the limits that apply unless configured otherwise.
func DefaultLimits() Limits { return Limits{}.withDefaults() }

func (l Limits) withDefaults() Limits {
	return Limits{
		Rows:      cmp.Or(l.Rows, 5_000_000),
		FileBytes: cmp.Or(l.FileBytes, 8<<30),
		RowBytes:  cmp.Or(l.RowBytes, 16<<20),
		IDBytes:   cmp.Or(l.IDBytes, 512),
		Depth:     cmp.Or(l.Depth, 128),
		Models:    cmp.Or(l.Models, 1000),
	}
}

// Format selects how an input is parsed.
type Format string

const (
	// FormatAuto is a file whose format is detected from its content and name.
	FormatAuto Format = ""
	// FormatInline is the elements of a create request's `requests`, one on each line, as SplitCreate writes them.
	FormatInline Format = "inline"
	// FormatAnthropic is lines of {custom_id, params}. A row with invalid params is still emitted, since only that
	// row must fail: see CheckParams.
	FormatAnthropic Format = "anthropic"
)

// Input describes what is being read.
type Input struct {
	Name    string // the file's name; only a hint
	Format  Format
	Options Options
	Limits  Limits
	// RowsBefore is added to the N of each row-N id, so that the ids of several inputs are distinct.
	RowsBefore int
	// HasSiblings is true if other files are read together with this one. It may then have no row that is sent.
	HasSiblings bool
	// Partitions are added to the columns of every row.
	Partitions []Partition
	// MaxSentRows, unless 0, stops reading after that many rows that are not skipped.
	MaxSentRows int
	// Warn, unless nil, receives findings about valid input, such as a column that looks like a setting but is not sent.
	Warn func(Problem)
	// OpenAttachment opens the file that a row names for {{image:COLUMN}} or {{file:COLUMN}}. It must confine path,
	// which is input. If it is nil, such a row is rejected.
	OpenAttachment func(path string) (io.ReadCloser, error)
	// Scratch configures the temporary copy of a file whose format needs random access.
	Scratch spool.Options
	// Reserve, unless nil, is called with the total memory that reading is about to take, if that is much. It may block.
	// Its error is returned unwrapped.
	Reserve func(totalBytes int64) error
}

// Row is one valid row.
type Row struct {
	Number int    // from 1
	Line   int    // the physical line on which it starts
	Offset int64  // of that line in the input; meaningful when the Summary is Verbatim
	JSON   []byte // one batch line with no newline; valid only during the call
}

// ModelUse is the number of rows that request one model.
type ModelUse = batch.ModelUse

// Summary describes a valid input.
type Summary struct {
	Rows     int        `json:"rows"`
	Endpoint string     `json:"endpoint,omitzero"` // "" if no line names one
	Models   []ModelUse `json:"models,omitzero"`   // in order of first use
	Columns  []string   `json:"columns,omitzero"`  // the members of the rows' sources
	// ColumnTypes has the types that a Parquet file or a workbook declares.
	ColumnTypes batch.ColumnTypes `json:"column_types,omitzero"`
	// Sheets names the visible sheets of a workbook that have data.
	Sheets []string `json:"sheets,omitzero"`
	// Delimited is true for a table or a list of prompts, and false for JSONL.
	Delimited bool `json:"delimited,omitzero"`
	// SkippedRows counts the rows, among Rows, whose Line is Skipped.
	SkippedRows int `json:"skipped_rows,omitzero"`
	// Verbatim is true if the input consists of exactly these batch lines, in UTF-8 with no BOM, apart from lines
	// that contain only spaces, tabs and CRs.
	Verbatim bool  `json:"verbatim,omitzero"`
	Bytes    int64 `json:"bytes"` // read from the input
}

// ResolveEndpoint returns the endpoint of the rows in a batch whose endpoint is requested, which may be empty. Its
// error is an *InvalidError.
func (s Summary) ResolveEndpoint(requested string) (string, error) {
	requested = internEndpoint([]byte(requested))
	if requested == "" || requested == s.Endpoint {
		return cmp.Or(s.Endpoint, DefaultEndpoint), nil
	}
	if f := checkEndpoint(requested); f != nil {
		return "", f.toInvalidError(0)
	}
	if s.Endpoint != "" {
		return "", newFault(
			CodeURLMismatch,
			"the rows are for %s, but the batch's endpoint is %s",
			s.Endpoint,
			requested,
		).toInvalidError(0)
	}
	return requested, nil
}
