package export

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/protocol/endpoint"
	"github.com/barge/barge/shared/result"
	"github.com/barge/barge/shared/tabular"
)

// tableWriter writes one row for each protocol.Sample of a result: the input's columns, the result columns, and the
// fields of the schema if there is one.
type tableWriter struct {
	out                         tabular.Writer
	endpoint                    string
	columnIndexes, fieldIndexes map[string]int // indexes in cells, by name
	resultStart                 int            // the index of the first result column
	vectors                     *vectorColumn  // nil unless ColumnAnswer is a list
	cells                       []tabular.Value
}

func newTableWriter(w io.Writer, format *Format, input Input) (*tableWriter, error) {
	description, err := input.describe()
	if err != nil {
		return nil, err
	}
	columns := buildColumns(description.columns, description.fields, input.ColumnPrefix)
	var vectors *vectorColumn
	if format.isTyped {
		err = input.inferTypes(columns)
	}
	if err == nil && format == Parquet && input.Endpoint == endpoint.Embeddings {
		vectors, err = newVectorColumn(input)
		answerOffset := slices.IndexFunc(resultColumns, func(column resultColumn) bool { return column.name == ColumnAnswer })
		columns[len(input.Columns)+answerOffset].Type = vectors.getType()
	}
	if err != nil {
		return nil, err
	}
	return &tableWriter{
		out: format.newWriter(w, columns, input.Scratch), vectors: vectors, endpoint: input.Endpoint,
		resultStart: len(input.Columns), cells: make([]tabular.Value, len(columns)),
		columnIndexes: indexNames(input.Columns, 0),
		fieldIndexes:  indexNames(tabular.ListNames(description.fields), len(input.Columns)+len(resultColumns)),
	}, nil
}

func (w *tableWriter) Write(batchLine, resultLine []byte) error {
	clear(w.cells)
	var r sampleResult
	for name, value := range gjson.ParseBytes(batchLine).ForEach {
		switch name.Str {
		case "source":
			w.fillCells(value, w.columnIndexes)
		case "barge_sample":
			r.rowSample = int(value.Int())
		}
	}
	var response, cause gjson.Result
	for name, value := range gjson.ParseBytes(resultLine).ForEach { // each Get would rescan the response
		switch name.Str {
		case "custom_id":
			r.id = value.String()
		case "response":
			response = value
		case "error":
			cause = value
		case "generation":
			r.generation = value
		}
	}
	r.status, r.failure = classifyResult(cause, response)
	for r.sampleIndex, r.sample = range protocol.ExtractSamples(w.endpoint, response.Get("body")) {
		if err := w.writeSample(&r); err != nil {
			return err
		}
	}
	return nil
}

func (w *tableWriter) writeSample(r *sampleResult) error {
	clear(w.cells[w.resultStart:])
	if r.status != StatusSucceeded {
		r.sample.Incomplete = batch.IncompleteNone
	} else if len(w.fieldIndexes) > 0 {
		w.fillCells(protocol.ParseContainer(protocol.ExtractJSON(r.sample.Text)), w.fieldIndexes)
	}
	r.answer = w.convertAnswer(r)
	for offset := range resultColumns {
		w.cells[w.resultStart+offset] = resultColumns[offset].getValue(r)
	}
	return w.out.Write(w.cells)
}

// convertAnswer returns the cell of ColumnAnswer. Only a row that succeeded has an empty string rather than null.
func (w *tableWriter) convertAnswer(r *sampleResult) tabular.Value {
	text := r.sample.Text
	switch {
	case w.vectors != nil:
		return w.vectors.convertSample(&r.sample)
	case w.endpoint == endpoint.Embeddings && strings.HasPrefix(text, "[") && gjson.Valid(text):
		return tabular.Value{Text: text}
	}
	return tabular.Value{Text: text, IsString: text != "" || r.status == StatusSucceeded}
}

func (w *tableWriter) Finish() error { return w.out.Finish() }
func (w *tableWriter) Close()        { w.out.Close() }

// fillCells copies the members of object to their indexes in w.cells.
func (w *tableWriter) fillCells(object gjson.Result, indexes map[string]int) {
	if !object.IsObject() {
		return
	}
	for name, value := range object.ForEach {
		if index, isKnown := indexes[name.Str]; isKnown {
			w.cells[index] = tabular.NewValue(value)
		}
	}
}

// classifyResult returns the values of ColumnStatus and ColumnError for a result's error and response.
func classifyResult(failure, response gjson.Result) (status, message string) {
	if failure.IsObject() {
		code := failure.Get("code").String()
		status = StatusFailed
		switch code {
		case result.CodeCancelled:
			status = StatusCancelled
		case result.CodeExpired:
			status = StatusExpired
		case result.CodeSkipped:
			status = StatusSkipped
		}
		return status, strings.Trim(code+": "+failure.Get("message").Str, ": ")
	}
	code := response.Get("status_code").Int()
	if code/100 == 2 {
		return StatusSucceeded, ""
	}
	body := response.Get("body")
	reason := cmp.Or(body.Get("error.message").Str, body.Get("error").Str, body.Get("message").Str, body.String())
	return StatusFailed, strings.TrimSuffix(fmt.Sprintf("HTTP %d: %s", code, reason), ": ")
}
