package result

import (
	"bytes"
	"time"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/protocol"
)

// responseStart follows the two ids at the start of a line. It cannot occur inside a JSON string.
const responseStart = `,"response":`

// NewReference returns what RESULTS holds for a duplicate row, in place of a result: its ids, and the earlier row
// whose result it gets. See Result.CopyTo.
func NewReference(batchID string, row int, customID []byte, originalRow int) Result {
	line := Line{Batch: batchID, CustomID: customID, Generation: Generation{Row: row}}
	return Result{Row: row, OriginalRow: int64(originalRow), Line: line.appendIDs(nil)}
}

// CopyTo returns the result of the duplicate row that reference describes. If r is large, the copy shares its blob,
// and LoadLine completes the line.
func (r *Result) CopyTo(reference *Result) Result {
	copied := *r
	copied.Row = reference.Row
	copied.OriginalRow = reference.OriginalRow
	copied.Usage = batch.Usage{}
	copied.Cost = 0
	copied.Savings = batch.Savings{}
	if !r.Failed {
		uncachedCost := r.Cost + r.Savings.CacheCost
		copied.Savings = batch.Savings{DuplicateRows: 1, DuplicateCost: uncachedCost + r.Savings.DuplicateCost}
	}
	copied.Line = reference.Line
	if r.Large.ID == "" {
		copied.Line = copied.completeLine(r.Line)
	}
	return copied
}

// IsCopy reports whether the row got the result of another, and so made no call.
func (r *Result) IsCopy() bool { return r.OriginalRow > 0 || r.Savings.ReusedRows > 0 }

// completeLine returns the ids in r.Line followed by the response and the error of originalLine.
func (r *Result) completeLine(originalLine []byte) []byte {
	start := bytes.Index(originalLine, []byte(responseStart))
	end := bytes.LastIndex(originalLine, []byte(generationStart))
	generation := ParseGeneration(gjson.ParseBytes(originalLine[end+len(`,"generation":`):])).WithoutCall()
	generation.Row = r.Row
	generation.IsReused = !r.Failed
	line := append(make([]byte, 0, len(r.Line)+len(originalLine)), r.Line...)
	line = append(line, originalLine[start:end]...)
	return protocol.EscapeSeparators(append(generation.appendJSON(line), '}'))
}

// WithoutCall returns g for a row that reuses its response, and so has no attempt, duration or usage of its own.
func (g Generation) WithoutCall() Generation {
	return Generation{
		Row: g.Row, Model: g.Model, Upstream: g.Upstream, Fallback: g.Fallback, RequestHash: g.RequestHash,
		RouteHash: g.RouteHash, Incomplete: g.Incomplete, TraceID: g.TraceID, IsReused: true,
		IsPromptTruncated: g.IsPromptTruncated,
	}
}

// ParseGeneration reads the member `generation` of a line.
func ParseGeneration(object gjson.Result) (g Generation) {
	for name, value := range object.ForEach {
		switch name.Str {
		case "row":
			g.Row = int(value.Int())
		case "model":
			g.Model = value.Str
		case "upstream":
			g.Upstream = value.Str
		case "fallback":
			g.Fallback = value.Bool()
		case "reused":
			g.IsReused = value.Bool()
		case "attempts":
			g.Attempts = int(value.Int())
		case "duration_ms":
			g.Duration = time.Duration(value.Int()) * time.Millisecond
		case "request_hash":
			g.RequestHash = value.Str
		case "route_hash":
			g.RouteHash = value.Str
		case "incomplete":
			g.Incomplete = batch.IncompleteKind(value.Str)
		case "prompt_truncated":
			g.IsPromptTruncated = value.Bool()
		case "trace_id":
			g.TraceID = value.Str
		case "cost_usd":
			g.Cost = batch.Dollars(value.Num)
		case "usage_estimated":
			g.IsUsageEstimated = value.Bool()
		case "usage":
			g.Usage = batch.Usage{
				Input: value.Get("input_tokens").Int(), Cached: value.Get("cached_tokens").Int(),
				Output: value.Get("output_tokens").Int(), Reasoning: value.Get("reasoning_tokens").Int(),
			}
		}
	}
	return g
}
