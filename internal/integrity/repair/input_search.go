package repair

import (
	"context"
	"errors"
	"io"
	"slices"
	"sort"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/blob"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/protocol/endpoint"
	"github.com/barge/barge/shared/result"
	"github.com/barge/barge/shared/rows"
)

// maxInputCandidates bounds how many of the blobs written before a batch are searched for its rows.
const maxInputCandidates = 100

var endpoints = slices.Concat(rows.Endpoints, []string{endpoint.Messages})

// inputCandidate is a blob that may hold a batch's rows. Its file is nil for an orphan.
type inputCandidate struct {
	ref  batch.BlobRef
	file *batch.File
}

// findInput sets record.Input to the newest blob, written before the batch, whose
// row has the custom id and the request hash of the result line sample.
func (r *repairer) findInput(ctx context.Context, record *batch.Record, sample []byte) (bool, error) {
	end := sort.Search(len(r.inputCandidates), func(index int) bool {
		createdAt, _ := ids.Blob.Time(r.inputCandidates[index].ref.ID)
		return createdAt.After(record.CreatedAt)
	})
	for _, candidate := range slices.Backward(r.inputCandidates[max(end-maxInputCandidates, 0):end]) {
		file := candidate.file
		if file != nil && file.Workspace != record.Workspace && file.BatchID != record.ID {
			continue
		}
		input, err := r.matchInput(ctx, candidate.ref, sample)
		if err != nil {
			return false, err
		}
		hasKnownTotal := r.events[record.ID] != nil
		if input == nil || input.Total < record.Total || hasKnownTotal && input.Total != record.Total {
			continue
		}
		record.Input = *input
		if file != nil {
			record.Workspace = file.Workspace
			record.InputFileID = file.ID
			record.OwnsInputFile = file.BatchID == record.ID
		}
		return true, nil
	}
	return false, nil
}

// matchInput describes the rows in ref, or returns nil if they do not include the sample's.
func (r *repairer) matchInput(ctx context.Context, ref batch.BlobRef, sample []byte) (*batch.Input, error) {
	sampleRow := result.ParseRowNumber(sample)
	input := &batch.Input{Lines: ref}
	var marker blob.LineIndexBuilder
	reader := r.store.Blobs.Open(ctx, ref, ref.FindLineOffset(1).Offset)
	for {
		line, offset, err := reader.ReadLine()
		switch {
		case errors.Is(err, io.EOF) && input.Endpoint != "":
			input.Lines.LineIndex = marker.LineIndex
			return input, nil
		case errors.Is(err, io.EOF) || errors.Is(err, blob.ErrNotFound):
			return nil, nil
		case err != nil:
			return nil, err
		}
		input.Total++
		marker.AddLine(input.Total, offset, len(line))
		if input.Total != sampleRow {
			continue
		}
		input.Endpoint = matchEndpoint(line, sample)
		if input.Endpoint == "" {
			return nil, nil
		}
	}
}

// matchEndpoint returns the endpoint at which inputLine has the request hash of resultLine, or "".
func matchEndpoint(inputLine, resultLine []byte) string {
	if !gjson.ValidBytes(inputLine) {
		return ""
	}
	parsed := rows.ParseLine(inputLine)
	if gjson.ParseBytes(parsed.CustomID).Str != gjson.GetBytes(resultLine, "custom_id").Str {
		return ""
	}
	expectedHash := gjson.GetBytes(resultLine, "generation.request_hash").Str
	for _, url := range append([]string{parsed.URL}, endpoints...) {
		if rows.RequestHash(url, parsed.Body) == expectedHash {
			return url
		}
	}
	return ""
}
