package reuse

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"net/http"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/export"
	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/protocol/endpoint"
	"github.com/barge/barge/shared/result"
)

// restoreResult returns the result that starts at the entry index, as that of the
// request's row. It returns nil if that is not a finished response to the request.
func (m *matcher) restoreResult(index int, request *match) (line *result.Line, err error) {
	switch {
	case m.isContinuation.Test(uint(index)):
	case m.entries[index].isRecord:
		line, err = m.restoreFromRecords(index, request.Request)
	default:
		line, err = m.restoreFromLine(index)
	}
	if line == nil {
		return nil, err
	}
	isSameRequest := line.Generation.RequestHash == request.requestHash && line.Generation.RouteHash == request.routeHash
	if !isSameRequest && !m.matchesByID {
		return nil, nil
	}
	kind, inspectErr := protocol.Inspect(request.url, line.Response.Body)
	if inspectErr == nil && m.matchesSchema(request.Request, line.Response.Body) {
		line.CustomID = request.Line.CustomID
		line.Generation.Row = request.Row
		line.Generation.IsReused = true
		line.Generation.Incomplete = kind
		return line, nil
	}
	return nil, nil
}

// matchesSchema validates responseBody again, because the previous run may have had no schema check.
func (m *matcher) matchesSchema(request *Request, responseBody []byte) bool {
	if !request.Line.CheckSchema {
		return true
	}
	compiled, err := m.schemas.ForRequest(request.url, request.Line.Body)
	return err == nil && compiled.Check(context.Background(), request.url, responseBody, nil) == nil
}

func (x *Index) restoreFromLine(index int) (*result.Line, error) {
	stored, err := x.results.ReadLineAt(x.entries[index].offset)
	if err != nil {
		return nil, err
	}
	line := &result.Line{Response: &result.Response{}}
	for name, value := range gjson.ParseBytes(stored).ForEach {
		switch name.Str {
		case "response":
			line.Response.Status = int(value.Get("status_code").Int())
			line.Response.RequestID = value.Get("request_id").Str
			line.Response.Body = []byte(value.Get("body").Raw)
		case "generation":
			line.Generation = result.ParseGeneration(value)
			if line.Generation.Fallback && !value.Get("route_hash").Exists() { // nothing else shows that its route was another
				return nil, nil
			}
		}
	}
	return line, nil
}

// restoreFromRecords rebuilds as much of a result as its CSV lines hold.
func (x *Index) restoreFromRecords(index int, request *Request) (*result.Line, error) {
	records, err := x.readRecords(index)
	if err != nil || !hasAllSamples(records, request) {
		return nil, err
	}
	first := records[0]
	// In a file without route hashes or sample numbers, only the model shows a fallback.
	if first.SampleNumber == 0 && first.Model != "" && first.Model != request.Line.Model {
		return nil, nil
	}
	generation := result.Generation{Model: first.Model, RequestHash: first.RequestHash, RouteHash: first.RouteHash}
	var samples []protocol.Sample
	for _, record := range records {
		samples = append(samples, record.Sample)
		generation.Usage.Add(batch.Usage{Input: record.InputTokens, Output: record.OutputTokens})
		generation.Cost += record.Cost
	}
	return &result.Line{
		Response:   &result.Response{Status: http.StatusOK, Body: protocol.BuildResponse(request.url, samples)},
		Generation: generation,
	}, nil
}

// readRecords returns the CSV lines of the result that starts at the entry start, by sample number.
func (x *Index) readRecords(start int) (records []export.Record, err error) {
	for index := start; index == start || x.isContinuation.Test(uint(index)); index++ {
		stored, err := x.results.ReadLineAt(x.entries[index].offset)
		if err != nil {
			return nil, err
		}
		var record export.Record
		if err := json.Unmarshal(stored, &record); err != nil {
			return nil, err
		}
		records = append(records, record)
	}
	slices.SortFunc(records, func(a, b export.Record) int { return cmp.Compare(a.SampleNumber, b.SampleNumber) })
	return records, nil
}

// hasAllSamples detects deleted lines, and a file whose format stores only one choice.
func hasAllSamples(records []export.Record, request *Request) bool {
	requestedCount := int(request.getParameter("n").Int())
	lastNumber := records[len(records)-1].SampleNumber
	if lastNumber == 0 { // such a file has all images of a row in one cell
		return requestedCount <= 1 || endpoint.ReturnsImages(request.url)
	}
	if len(records) == 1 && requestedCount <= 1 { // its number may be that of the row's sample
		return true
	}
	// Some servers ignore n, and return one choice.
	return lastNumber == len(records) && (len(records) == 1 || len(records) >= requestedCount)
}
