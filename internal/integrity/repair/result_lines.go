package repair

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"github.com/bits-and-blooms/bitset"
	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/blob"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/result"
)

// readResults yields the complete result lines of batchID in a blob that may
// lack segments. A result's Line is valid until the next one. An error is last.
func (r *repairer) readResults(
	ctx context.Context,
	batchID string,
	ref batch.BlobRef,
) iter.Seq2[*result.Result, error] {
	linePrefix := []byte(`{"id":"batch_req_` + strings.TrimPrefix(batchID, string(ids.Batch)) + "_")
	return func(yield func(*result.Result, error) bool) {
		reader := r.store.Blobs.Open(ctx, ref, 0)
		for {
			line, offset, err := reader.ReadLine()
			switch {
			case errors.Is(err, io.EOF):
				return
			case errors.Is(err, blob.ErrNotFound):
				reader = r.store.Blobs.Open(ctx, ref, (offset/blob.SegmentSize+1)*blob.SegmentSize)
			case err != nil:
				yield(nil, err)
				return
			case bytes.HasPrefix(line, linePrefix) && gjson.ValidBytes(line):
				if !yield(parseResultLine(line), nil) {
					return
				}
			}
		}
	}
}

// parseResultLine recovers what a line says of its result, which is all but the cost.
func parseResultLine(line []byte) *result.Result {
	generation := result.ParseGeneration(gjson.GetBytes(line, "generation"))
	parsed := &result.Result{
		Row:        generation.Row,
		Line:       line,
		Model:      generation.Model,
		Fallback:   generation.Fallback,
		Incomplete: generation.Incomplete,
		Usage:      generation.Usage,
	}
	status := gjson.GetBytes(line, "response.status_code").Int()
	if cause := gjson.GetBytes(line, "error"); cause.IsObject() {
		parsed.Failed = true
		parsed.Cause = result.Error{Code: cause.Get("code").Str, Message: cause.Get("message").Str}
	} else if status/100 != 2 {
		parsed.Failed = true
		parsed.Cause.Code = fmt.Sprintf("http_%d", status)
		parsed.Cause.Message = gjson.GetBytes(line, "response.body.error.message").Str
	}
	return parsed
}

// readFirstResult returns nil if the blob has no complete result line.
func (r *repairer) readFirstResult(ctx context.Context, batchID string, ref batch.BlobRef) (*result.Result, error) {
	for parsed, err := range r.readResults(ctx, batchID, ref) {
		return parsed, err
	}
	return nil, nil
}

// describeMissingRows names the rows from 1 to total that are not in present, as "3 rows (2, 7-8)".
func describeMissingRows(present *bitset.BitSet, total int) string {
	const maxRangeCount = 20
	var ranges []string
	missingCount := 0
	for row := 1; row <= total; row++ {
		if present.Test(uint(row)) {
			continue
		}
		first := row
		for row < total && !present.Test(uint(row+1)) {
			row++
		}
		missingCount += row - first + 1
		switch {
		case len(ranges) > maxRangeCount:
		case len(ranges) == maxRangeCount:
			ranges = append(ranges, "and more")
		case first == row:
			ranges = append(ranges, fmt.Sprint(row))
		default:
			ranges = append(ranges, fmt.Sprintf("%d-%d", first, row))
		}
	}
	return fmt.Sprintf("%d of %d rows (%s)", missingCount, total, strings.Join(ranges, ", "))
}
