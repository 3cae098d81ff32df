package native

import (
	"context"
	"encoding/json/v2"
	"errors"
	"io"

	"github.com/nats-io/nats.go"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/blob"
	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/natsutil"
)

// RetryState is what a row carries from failed attempts at a provider to its next attempt.
type RetryState struct {
	Row           int         `json:"row"`
	Model         string      `json:"model"` // of the next attempt
	Attempts      int         `json:"attempts,omitzero"`
	ModelAttempts int         `json:"on_model,omitzero"` // the attempts on Model
	Usage         batch.Usage `json:"usage,omitzero"`
	Cost          batch.Money `json:"cost,omitzero"`
	Code          string      `json:"code,omitzero"` // of the last failure

	Savings          batch.Savings `json:"savings,omitzero"`
	IsUsageEstimated bool          `json:"usage_estimated,omitzero"`
	// UnansweredTokens is the part of Usage that was estimated for calls without a response.
	UnansweredTokens int64 `json:"unanswered_tokens,omitzero"`
	// ChargedUsage and ChargedCost are the parts of Usage and Cost that were stored as a result.Charge.
	ChargedUsage batch.Usage `json:"charged_usage,omitzero"`
	ChargedCost  batch.Money `json:"charged_cost,omitzero"`
}

// WriteRetryStates stores states as a blob of JSON lines. The blob's ID ends in
// batchID, which protects it from the sweep while the batch runs.
func WriteRetryStates(
	ctx context.Context,
	blobs *blob.Store,
	batchID string,
	states []RetryState,
) (batch.BlobRef, error) {
	if len(states) == 0 {
		return batch.BlobRef{}, nil
	}
	writer := blobs.Create(ctx, ids.Blob.New()+"-"+batchID, disk.Results)
	defer writer.Discard()
	for _, state := range states {
		line, err := natsutil.Encode(state)
		if err == nil {
			_, err = writer.Write(append(line, '\n'))
		}
		if err != nil {
			return batch.BlobRef{}, err
		}
	}
	return writer.Seal(), writer.Commit()
}

// ReadRetryStates adds the part's retry states to statesByRow, replacing earlier ones.
func (p *Part) ReadRetryStates(ctx context.Context, blobs *blob.Store, statesByRow map[int]RetryState) error {
	lines := blobs.Open(ctx, p.RetryStates, 0)
	for {
		var state RetryState
		line, _, err := lines.ReadLine()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = json.Unmarshal(line, &state)
		}
		if err != nil {
			return err
		}
		statesByRow[state.Row] = state
	}
}

const retryStateHeader = "Barge-Setback"

// Header encodes s for the ROWS message of a row that is transferred to proxy mode.
func (s RetryState) Header() (nats.Header, error) {
	text, err := natsutil.Encode(s)
	return nats.Header{retryStateHeader: {string(text)}}, err
}

// ParseRetryState decodes the header of a ROWS message. It returns the zero value
// if the header is absent or malformed.
func ParseRetryState(header nats.Header) (s RetryState) {
	if text := header.Get(retryStateHeader); text != "" {
		var decoded RetryState
		if json.Unmarshal([]byte(text), &decoded) == nil {
			s = decoded
		}
	}
	return s
}
