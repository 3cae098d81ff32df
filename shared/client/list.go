package client

import (
	"context"
	"iter"
)

// listPageSize keeps a page of batches with full metadata within one NATS message.
const listPageSize = 20

// Filter selects the batches that match every field that is set.
type Filter struct {
	Metadata   map[string]string `json:"metadata,omitzero"` // pairs that a batch must all have
	KeyName    string            `json:"key_name,omitzero"` // the key that created it
	Status     Status            `json:"status,omitzero"`
	Endpoint   string            `json:"endpoint,omitzero"`
	TemplateID string            `json:"template_id,omitzero"`
	RetryOf    string            `json:"retry_of,omitzero"`
	Workspace  string            `json:"workspace,omitzero"` // for an admin key
	// Search is words that the id, the input file's name or the metadata must all contain, in any letter case.
	Search string `json:"search,omitzero"`
	// TemplatesOnly selects templates, including cancelled ones.
	TemplatesOnly bool `json:"templates_only,omitzero"`
}

type listRequest struct {
	Filter
	After string `json:"after,omitzero"`
	Limit int    `json:"limit"`
}

type batchPage struct {
	Data    []*Batch `json:"data"`
	LastID  string   `json:"last_id"`
	HasMore bool     `json:"has_more"`
}

// List yields the batches that match filter, newest first. It retries while
// Barge restarts. An error comes last.
func (c *Client) List(ctx context.Context, filter Filter) iter.Seq2[*Batch, error] {
	return func(yield func(*Batch, error) bool) {
		request := listRequest{Filter: filter, Limit: listPageSize}
		for {
			page, err := c.requestWithRetry[batchPage](ctx, "batches.list", request)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, batch := range page.Data {
				if !yield(batch, nil) {
					return
				}
			}
			if !page.HasMore {
				return
			}
			request.After = page.LastID
		}
	}
}
