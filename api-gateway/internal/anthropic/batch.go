// Package anthropic converts batches and their results to the objects of Anthropic's Message Batches API.
package anthropic

import (
	"cmp"
	"strings"
	"time"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/ids"
)

// Path is the base path of the API.
const Path = "/v1/messages/batches"

const idPrefix = "msgbatch_"

// BatchID converts a msgbatch_ id to Barge's batch id, and returns any other id unchanged.
func BatchID(id string) string {
	if rest, found := strings.CutPrefix(id, idPrefix); found {
		return string(ids.Batch) + rest
	}
	return id
}

func formatMessageBatchID(id string) string {
	return idPrefix + strings.TrimPrefix(id, string(ids.Batch))
}

// MessageBatch is Anthropic's batch object, with Barge's fields after it.
type MessageBatch struct {
	ID                string        `json:"id"`
	Type              string        `json:"type"`
	ProcessingStatus  string        `json:"processing_status"`
	RequestCounts     MessageCounts `json:"request_counts"`
	CreatedAt         time.Time     `json:"created_at"`
	ExpiresAt         time.Time     `json:"expires_at"`
	EndedAt           *time.Time    `json:"ended_at"`
	CancelInitiatedAt *time.Time    `json:"cancel_initiated_at"`
	ArchivedAt        *time.Time    `json:"archived_at"`
	ResultsURL        *string       `json:"results_url"`

	IncompleteCounts batch.IncompleteCounts `json:"incomplete_counts"` // among the succeeded rows
	ReusedCount      int                    `json:"reused_count"`      // among the succeeded rows
	SkippedCount     int                    `json:"skipped_count"`     // among the errored rows
	PauseReason      *string                `json:"pause_reason"`
}

// MessageCounts sums to the number of rows. Each is Processing until the whole
// batch has ended.
type MessageCounts struct {
	Processing int `json:"processing"`
	Succeeded  int `json:"succeeded"`
	Errored    int `json:"errored"`
	Canceled   int `json:"canceled"`
	Expired    int `json:"expired"`
}

// NewMessageBatch converts b. If baseURL is empty, results_url is relative.
func NewMessageBatch(b *api.Batch, baseURL string) MessageBatch {
	m := MessageBatch{
		ID: formatMessageBatchID(b.ID), Type: "message_batch", ProcessingStatus: "in_progress",
		RequestCounts: MessageCounts{Processing: b.RequestCounts.Total},
		CreatedAt:     *convertUnixTime(&b.CreatedAt), CancelInitiatedAt: convertUnixTime(b.CancellingAt),
		EndedAt:          convertUnixTime(cmp.Or(b.CompletedAt, b.CancelledAt, b.ExpiredAt, b.FailedAt)),
		IncompleteCounts: b.IncompleteCounts, SkippedCount: b.SkippedCount, PauseReason: b.PauseReason,
		ReusedCount: b.ReusedCount,
	}
	// expires_at cannot be null, so a batch with no deadline reports batch.MaxWindow.
	m.ExpiresAt = *cmp.Or(convertUnixTime(b.ExpiresAt), new(m.CreatedAt.Add(batch.MaxWindow)))
	if b.Status == batch.Cancelling {
		m.ProcessingStatus = "canceling"
	}
	if b.Status.HasEnded() {
		m.ProcessingStatus = "ended"
		m.RequestCounts = computeFinalCounts(b)
		m.ResultsURL = new(strings.TrimRight(baseURL, "/") + Path + "/" + m.ID + "/results")
	}
	return m
}

func computeFinalCounts(b *api.Batch) MessageCounts {
	counts := MessageCounts{Succeeded: b.RequestCounts.Completed}
	switch b.Status {
	case batch.Cancelled:
		counts.Canceled = b.NotRunCount
	case batch.Expired:
		counts.Expired = b.NotRunCount
	default:
	}
	counts.Errored = b.RequestCounts.Failed - counts.Canceled - counts.Expired
	return counts
}

func convertUnixTime(seconds *int64) *time.Time {
	if seconds == nil {
		return nil
	}
	return new(time.Unix(*seconds, 0).UTC())
}

// MessageBatchList is one page of a list of message batches.
type MessageBatchList struct {
	Data    []MessageBatch `json:"data"`
	HasMore bool           `json:"has_more"`
	FirstID *string        `json:"first_id"`
	LastID  *string        `json:"last_id"`
}

// NewMessageBatchList converts page.
func NewMessageBatchList(page *api.List[api.Batch], baseURL string) MessageBatchList {
	list := MessageBatchList{HasMore: page.HasMore}
	for i := range page.Data {
		list.Data = append(list.Data, NewMessageBatch(&page.Data[i], baseURL))
	}
	if n := len(list.Data); n > 0 {
		list.FirstID = &list.Data[0].ID
		list.LastID = &list.Data[n-1].ID
	}
	return list
}

// DeletedMessageBatch is the response to a delete. SDK versions read the id from different fields.
type DeletedMessageBatch struct {
	ID             string `json:"id"`
	MessageBatchID string `json:"message_batch_id"`
	Type           string `json:"type"`
}

// NewDeleted returns the response to deleting the batch with Barge's id.
func NewDeleted(id string) DeletedMessageBatch {
	return DeletedMessageBatch{
		ID:             formatMessageBatchID(id),
		MessageBatchID: formatMessageBatchID(id),
		Type:           "message_batch_deleted",
	}
}
