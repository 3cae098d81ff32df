package packing

import (
	"fmt"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/protocol/endpoint"
	"github.com/barge/barge/shared/result"
)

// SplitOutcome returns the outcome of each request's row. It first turns outcome into a failure unless the response
// has exactly one embedding for each index. The rows' usage adds up to that of outcome, also after a failure.
//
// If only some rows have an invalid vector, outcome becomes a success, and only their outcomes are failures.
func SplitOutcome(outcome *upstream.Outcome, requests []*Request) []upstream.Outcome {
	shares := listShares(requests)
	var bodies [][]byte
	if outcome.Kind == upstream.Succeeded {
		var err error
		bodies, err = splitBody(outcome.Response.Body, requests, shares)
		if err != nil {
			outcome.Fail(upstream.ServerError, "unmatched_embeddings", err)
		}
	} else if outcome.IsBodyVerbatim && outcome.Response.Status/100 == 2 {
		bodies, _ = splitBody(outcome.Response.Body, requests, shares) // after an error, every row keeps the failure
	}
	outcomes := make([]upstream.Outcome, len(requests))
	for i := range outcomes {
		outcomes[i] = *outcome
		outcomes[i].Usage = shares[i].takeUsage(outcome.Usage)
		outcomes[i].IsUsageShare = outcome.Usage != batch.Usage{}
		if bodies != nil {
			outcomes[i].Response.Body = bodies[i]
		} else if outcome.Response.Status/100 == 2 { // the body has the vectors of other rows
			outcomes[i].Response.Body = []byte("{}")
		}
	}
	if bodies != nil && outcome.Kind != upstream.Succeeded {
		acceptValidRows(outcome, outcomes)
	}
	return outcomes
}

// acceptValidRows turns each of rowOutcomes whose body is finished into a success, and then also outcome.
func acceptValidRows(outcome *upstream.Outcome, rowOutcomes []upstream.Outcome) {
	for i := range rowOutcomes {
		if _, err := protocol.Inspect(endpoint.Embeddings, rowOutcomes[i].Response.Body); err != nil {
			continue
		}
		for _, accepted := range [...]*upstream.Outcome{outcome, &rowOutcomes[i]} {
			accepted.Kind = upstream.Succeeded
			accepted.Cause = result.Error{}
		}
	}
}

func splitBody(body []byte, requests []*Request, shares []share) ([][]byte, error) {
	inputCount := 0
	for _, r := range requests {
		inputCount += r.Size.Inputs
	}
	members := listMembers(gjson.ParseBytes(body))
	var data gjson.Result
	for _, m := range members {
		if m.name.Str == "data" {
			data = m.value
		}
	}
	items, err := sortByIndex(data, inputCount)
	if err != nil {
		return nil, err
	}
	bodies := make([][]byte, len(requests))
	for i, r := range requests {
		const margin = 16 // bytes by which an item may be longer than the mean
		capacity := len(body) - len(data.Raw) + (len(data.Raw)/inputCount+margin)*r.Size.Inputs
		bodies[i] = appendObject(make([]byte, 0, capacity), members, func(b []byte, m member) []byte {
			switch m.name.Str {
			case "data":
				return appendItems(b, items[:r.Size.Inputs])
			case "usage":
				return shares[i].appendValue(b, m.value)
			default:
				return append(b, m.value.Raw...)
			}
		})
		items = items[r.Size.Inputs:]
	}
	return bodies, nil
}

// sortByIndex returns the members of each element of data. An absent index is 0, which Gemini omits.
func sortByIndex(data gjson.Result, inputCount int) ([][]member, error) {
	elements := data.Array()
	if len(elements) != inputCount {
		return nil, fmt.Errorf("the response has %d embeddings for %d inputs", len(elements), inputCount)
	}
	items := make([][]member, inputCount)
	for _, element := range elements {
		item := listMembers(element)
		index := 0
		for _, m := range item {
			if m.name.Str == "index" {
				var err error
				index, err = strconv.Atoi(m.value.Raw)
				if err != nil {
					index = -1
				}
			}
		}
		if len(item) == 0 || index < 0 || index >= inputCount || items[index] != nil {
			return nil, fmt.Errorf("the indexes of the response are not 0 to %d, once each", inputCount-1)
		}
		items[index] = item
	}
	return items, nil
}

// appendItems appends items as an array, with indexes from 0.
func appendItems(b []byte, items [][]member) []byte {
	separator := byte('[')
	for index, item := range items {
		b = appendObject(append(b, separator), item, func(b []byte, m member) []byte {
			if m.name.Str == "index" {
				return strconv.AppendInt(b, int64(index), 10)
			}
			return append(b, m.value.Raw...)
		})
		separator = ','
	}
	return append(b, ']')
}

// member is a member of a JSON object.
type member struct{ name, value gjson.Result }

// listMembers returns nil unless object is a JSON object.
func listMembers(object gjson.Result) (members []member) {
	if object.IsObject() {
		for name, value := range object.ForEach {
			members = append(members, member{name: name, value: value})
		}
	}
	return members
}

func appendObject(b []byte, members []member, appendValue func([]byte, member) []byte) []byte {
	b = append(b, '{')
	for i, m := range members {
		if i > 0 {
			b = append(b, ',')
		}
		b = appendValue(append(append(b, m.name.Raw...), ':'), m)
	}
	return append(b, '}')
}
