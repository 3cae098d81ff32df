package native

import (
	"bytes"

	"github.com/tidwall/gjson"
	"github.com/tidwall/pretty"

	"github.com/barge/barge/executor/internal/ratelimit"
	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/native"
	"github.com/barge/barge/shared/panics"
	"github.com/barge/barge/shared/protocol/endpoint"
	"github.com/barge/barge/shared/rows"
)

// controlRowNumber is the row number of the control request, which is the smallest valid request for a model.
// It belongs to no batch, and its result only shows whether the provider works.
const controlRowNumber = 0

func newControlLine(endpointPath, model string) *rows.Line {
	bodies := upstream.BuildControlBodies(endpointPath, model) // the last has the providers' current fields
	return &rows.Line{URL: endpointPath, Model: model, Body: bodies[len(bodies)-1]}
}

// preparedRow is a request as the provider takes it.
type preparedRow struct {
	endpoint   string
	body       []byte // on one line; nil if the row cannot be sent
	usage      capacity
	maxCost    batch.Money // 0 without a budget
	inputCount int         // of an embeddings request

	hasCacheHints bool
}

// prepareRow also returns the final outcome of a row that cannot be sent.
func (b *partBuilder) prepareRow(
	line *rows.Line,
	part *native.Part,
	hints upstream.CacheHints,
) (row preparedRow, outcome upstream.Outcome) {
	record := b.assignment.record
	err := panics.Catch(func() error {
		request := newRequest(record, line, b.assignment.route.UpstreamModel)
		request.Cache = hints
		row.hasCacheHints = b.assignment.client.http.HasCacheAdditions(&request)
		row.endpoint, row.body, outcome = b.prepareRequest(line, &request)
		if row.body == nil {
			return nil
		}
		row.usage = capacity{rows: 1, tokens: ratelimit.EstimateTokens(row.body, false) + 1}
		row.maxCost = b.reservation.estimateRowCost(record, part, &row)
		if record.Endpoint == endpoint.Embeddings {
			row.inputCount = countEmbeddingInputs(row.body)
		}
		return nil
	})
	if err != nil {
		return preparedRow{}, upstream.NewPanicOutcome(err)
	}
	return row, outcome
}

// prepareRequest returns a single-line body, or a nil body and the final outcome of a row that cannot be sent.
func (b *partBuilder) prepareRequest(
	line *rows.Line,
	request *upstream.Request,
) (upstreamEndpoint string, body []byte, outcome upstream.Outcome) {
	outcome, isInvalid := upstream.ValidateRow(line)
	if !isInvalid {
		_, outcome, isInvalid = upstream.LoadSchema(line, b.schemas)
	}
	if isInvalid {
		return "", nil, outcome
	}
	upstreamEndpoint, body, outcome = b.assignment.client.http.Prepare(request)
	if outcome.Kind == upstream.Unsent {
		return "", nil, outcome
	}
	if bytes.IndexByte(body, '\n') >= 0 || bytes.IndexByte(body, '\r') >= 0 {
		body = pretty.Ugly(body)
	}
	return upstreamEndpoint, body, outcome
}

// countEmbeddingInputs counts the inputs of an embeddings request. An array of token IDs is one input.
func countEmbeddingInputs(body []byte) int {
	if input := gjson.GetBytes(body, "input"); input.IsArray() && input.Get("0").Type != gjson.Number {
		return int(input.Get("#").Int())
	}
	return 1
}
