package panel

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/api-gateway/internal/httpapi"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/export"
	"github.com/barge/barge/shared/rows"
)

const maxComparedModels = 8

// layoutView says which columns a batch's results have.
type layoutView struct {
	Fields []fieldView `json:"fields"`
	Models []string    `json:"models"` // that rows request
	// ComparedSamples is the number of samples of each model, or 0 unless each input row runs on several models.
	ComparedSamples int `json:"compared_samples"`
}

// fieldView is a top-level field of the responses' schema.
type fieldView struct {
	Name   string   `json:"name"`
	Values []string `json:"values"` // empty unless it is an enum or a boolean
}

func (h dataHandlers) getLayout(c *httpapi.RequestContext) error {
	source, err := h.results.Open(c.Context, c.Caller, c.ID())
	if err != nil {
		return err
	}
	fields, err := listFields(c.Context, source)
	if err != nil {
		return err
	}
	sampleCount, err := countComparedSamples(c.Context, source)
	layout := layoutView{Fields: fields, ComparedSamples: sampleCount}
	for _, model := range source.Record.Models {
		layout.Models = append(layout.Models, model.Name)
	}
	return c.Respond(layout, err)
}

// listFields returns the fields that a download has as columns.
func listFields(ctx context.Context, source *export.Batch) (fields []fieldView, err error) {
	if source.Record.Total == 0 {
		return nil, nil
	}
	input, _, err := source.Inputs(ctx).Read(1)
	if err != nil {
		return nil, err
	}
	compiled := export.CompileRowSchema(source.Record.Endpoint, input)
	if compiled == nil {
		return nil, nil
	}
	for _, column := range compiled.ListColumns() {
		field := fieldView{Name: column.Name}
		for _, value := range compiled.ListFieldValues(column.Name) {
			if text := formatFieldValue(value); !slices.Contains(field.Values, text) {
				field.Values = append(field.Values, text)
			}
		}
		fields = append(fields, field)
	}
	return fields, nil
}

// formatFieldValue returns a string's text, a number's shortest form, and the JSON of any other value.
func formatFieldValue(value gjson.Result) string {
	switch value.Type {
	case gjson.String:
		return value.Str
	case gjson.Number:
		if strings.ContainsAny(value.Raw, ".eE") {
			return strconv.FormatFloat(value.Num, 'f', -1, 64)
		}
	default:
	}
	return value.Raw
}

// canCompareModels is false for a retry, which has only some of the rows of each input row.
func canCompareModels(record *batch.Record) bool {
	modelCount := len(record.Models)
	return record.RetryOf == "" && modelCount > 1 && modelCount <= maxComparedModels &&
		!slices.ContainsFunc(record.Models, func(use batch.ModelUse) bool { return use.Rows*modelCount != record.Total })
}

// countComparedSamples recognizes the rows that the option `models` makes by the id of the first.
func countComparedSamples(ctx context.Context, source *export.Batch) (int, error) {
	if !canCompareModels(source.Record) {
		return 0, nil
	}
	inputs := source.Inputs(ctx)
	for row := 1; ; row++ {
		input, _, err := inputs.Read(row)
		if err != nil {
			return 0, err
		}
		line := rows.ParseLine(input)
		switch {
		case !line.HasModelInID():
			return 0, nil
		case line.Model != source.Record.Models[0].Name:
			return row - 1, nil
		}
	}
}
