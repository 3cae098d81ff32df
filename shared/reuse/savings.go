package reuse

import (
	"cmp"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/result"
)

// ComputeSavings returns what r saves by reusing the result that Index.Match has found for it: one uncached call.
func (r *Request) ComputeSavings() batch.Savings {
	uncached := batch.Usage{Input: r.reusedUsage.Input, Output: r.reusedUsage.Output}
	return batch.Savings{ReusedRows: 1, ReusedCost: r.Route.Price.Cost(uncached)}
}

// findCallUsage returns the usage of the call that line, a result of request, came from. A copy in a table has none,
// so it takes that of another result of request.
func (m *matcher) findCallUsage(request *match, line *result.Line) (batch.Usage, error) {
	if usage := readCallUsage(line); usage != (batch.Usage{}) {
		return usage, nil
	}
	if usage, isKnown := m.callUsages[request.key.request]; isKnown {
		return usage, nil
	}
	var usage batch.Usage
	for index := request.start; index < request.end && usage == (batch.Usage{}); index++ {
		other, err := m.restoreResult(index, request)
		if err != nil {
			return usage, err
		}
		if other != nil {
			usage = readCallUsage(other)
		}
	}
	if request.end-request.start >= minEntriesForCursor {
		m.callUsages[request.key.request] = usage
	}
	return usage, nil
}

// readCallUsage prefers the response's usage, which is that of one call, also if the row was a copy or had retries.
func readCallUsage(line *result.Line) batch.Usage {
	return cmp.Or(protocol.ReadUsage(gjson.GetBytes(line.Response.Body, "usage")).Usage, line.Generation.Usage)
}
