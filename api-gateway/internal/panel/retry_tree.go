package panel

import (
	"errors"
	"net/http"

	"github.com/barge/barge/api-gateway/internal/httpapi"
	"github.com/barge/barge/shared/access"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/store"
)

// retryTree is an original batch and then its retries, recursively, oldest first.
type retryTree struct {
	Data []retryNode `json:"data"`
}

// retryNode has no text that an upstream chose, so an admin may read it.
type retryNode struct {
	batch.RetrySelection
	ID               string                 `json:"id"`
	RetryOf          string                 `json:"retry_of"`
	HasEnded         bool                   `json:"has_ended"`
	RequestCounts    api.RequestCounts      `json:"request_counts"`
	IncompleteCounts batch.IncompleteCounts `json:"incomplete_counts"`
}

func newRetryNode(record *batch.Record) retryNode {
	object := api.NewBatch(record)
	return retryNode{
		RetrySelection: record.RetrySelection, ID: record.ID, RetryOf: record.RetryOf, HasEnded: record.Status.HasEnded(),
		RequestCounts: object.RequestCounts, IncompleteCounts: object.IncompleteCounts,
	}
}

// getRetryTree responds with the tree that contains the batch in the path. Its root is the batch's earliest ancestor
// that no deleted batch separates from it.
func (h dataHandlers) getRetryTree(c *httpapi.RequestContext) error {
	root, err := access.ReadBatch(c.Context, h.records, c.Caller, c.ID())
	for err == nil && root.RetryOf != "" {
		var parent *batch.Record
		if parent, err = h.findRecord(c, root.RetryOf); parent == nil {
			break
		}
		root = parent
	}
	if err != nil {
		return err
	}
	if err := h.records.Catalog.Sync(c.Context); err != nil {
		return err
	}
	tree := retryTree{Data: []retryNode{newRetryNode(root)}}
	isInTree := map[string]bool{root.ID: true}
	for entry := range h.records.Catalog.Batches(store.OldestFirst, root.ID) {
		if entry.RetryOf == "" || !isInTree[entry.RetryOf] {
			continue
		}
		retry, err := h.findRecord(c, entry.ID)
		if err != nil {
			return err
		}
		if retry != nil {
			isInTree[retry.ID] = true
			tree.Data = append(tree.Data, newRetryNode(retry))
		}
	}
	return c.Respond(tree, nil)
}

// findRecord returns nil if the batch was deleted.
func (h dataHandlers) findRecord(c *httpapi.RequestContext, id string) (*batch.Record, error) {
	record, err := access.ReadBatch(c.Context, h.records, c.Caller, id)
	if apiErr, isAPIError := errors.AsType[*api.Error](err); isAPIError && apiErr.Status == http.StatusNotFound {
		return nil, nil //nolint:nilnil // a deleted batch is expected
	}
	return record, err
}
