package panel

import (
	"slices"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/api-gateway/internal/httpapi"
	"github.com/barge/barge/shared/export"
	"github.com/barge/barge/shared/rows"
)

// distributionPage counts the values of a batch's enum and boolean fields in a range of its successful rows.
type distributionPage struct {
	Data []*modelDistribution `json:"data"`
	Next *int                 `json:"next"` // the `from` of the following range
}

type modelDistribution struct {
	Model         string `json:"model"`
	ResponseCount int    `json:"response_count"`
	// Counts is indexed like layoutView.Fields, and then like fieldView.Values.
	Counts [][]int `json:"counts"`
}

// getDistribution counts from the row `from` on, until scanTimeout.
func (h dataHandlers) getDistribution(c *httpapi.RequestContext) error {
	from, err := parseCount(c, "from", maxRowNumber)
	if err != nil {
		return err
	}
	source, err := h.results.Open(c.Context, c.Caller, c.ID())
	if err != nil {
		return err
	}
	fields, err := listFields(c.Context, source)
	var counted distributionPage
	if err != nil || len(fields) == 0 {
		return c.Respond(counted, err)
	}
	inputs := source.Inputs(c.Context)
	hasTimedOut := startTimeout(scanTimeout)
	for line, err := range source.Results(c.Context, max(from, 1)) {
		if err != nil {
			return err
		}
		model := source.Record.Models[0].Name
		if len(source.Record.Models) > 1 {
			input, _, err := inputs.Read(line.Row)
			if err != nil {
				return err
			}
			model = rows.ParseLine(input).Model
		}
		if !line.Failed {
			counted.getOrAddModel(model, fields).addRow(source.Record.Endpoint, line, fields)
		}
		if hasTimedOut(line.Row - from) {
			counted.Next = new(line.Row + 1)
			break
		}
	}
	return c.Respond(counted, nil)
}

func (p *distributionPage) getOrAddModel(model string, fields []fieldView) *modelDistribution {
	if index := slices.IndexFunc(p.Data, func(d *modelDistribution) bool { return d.Model == model }); index >= 0 {
		return p.Data[index]
	}
	added := &modelDistribution{Model: model}
	for _, field := range fields {
		added.Counts = append(added.Counts, make([]int, len(field.Values)))
	}
	p.Data = append(p.Data, added)
	return added
}

func (d *modelDistribution) addRow(endpoint string, line export.Line, fields []fieldView) {
	for _, sample := range extractSamples(endpoint, line) {
		d.ResponseCount++
		answer := parseAnswer(sample)
		for fieldIndex, field := range fields {
			if len(field.Values) == 0 {
				continue
			}
			value := answer.Get(gjson.Escape(field.Name))
			if valueIndex := slices.Index(field.Values, formatFieldValue(value)); value.Exists() && valueIndex >= 0 {
				d.Counts[fieldIndex][valueIndex]++
			}
		}
	}
}
