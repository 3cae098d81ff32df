package client

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/export"
)

func buildBatchPath(id string) string { return "/batches/" + url.PathEscape(id) }

// CreateBatch creates a batch, or a template if fields.Cron is set.
func (c *Client) CreateBatch(ctx context.Context, fields api.BatchFields, idempotencyKey string) (*api.Batch, error) {
	return c.callWithJSON[api.Batch](ctx,
		request{method: http.MethodPost, path: "/batches", idempotencyKey: idempotencyKey}, fields)
}

// ChangeBatch sets a batch's priority or deadline.
func (c *Client) ChangeBatch(ctx context.Context, id string, change api.BatchChange) (*api.Batch, error) {
	return c.callWithJSON[api.Batch](ctx, request{method: http.MethodPatch, path: buildBatchPath(id)}, change)
}

// DeleteBatch removes an ended batch and its data.
func (c *Client) DeleteBatch(ctx context.Context, id string) (*api.Deleted, error) {
	return c.call[api.Deleted](ctx, request{method: http.MethodDelete, path: buildBatchPath(id)})
}

// GetBatch retrieves a batch.
func (c *Client) GetBatch(ctx context.Context, id string) (*api.Batch, error) {
	return c.call[api.Batch](ctx, request{method: http.MethodGet, path: buildBatchPath(id)})
}

// RetryBatch creates a batch of the rows of an ended one that did not succeed, or that options include.
func (c *Client) RetryBatch(ctx context.Context, id string, options api.RetryOptions, key string) (*api.Batch, error) {
	return c.callWithJSON[api.Batch](ctx,
		request{method: http.MethodPost, path: buildBatchPath(id) + "/retry", idempotencyKey: key}, options)
}

// PostAction posts an action: pause, resume or run.
func (c *Client) PostAction(ctx context.Context, id, action, idempotencyKey string) (*api.Batch, error) {
	return c.call[api.Batch](ctx,
		request{method: http.MethodPost, path: buildBatchPath(id) + "/" + action, idempotencyKey: idempotencyKey})
}

// CancelBatch stops a batch or template. If force is true, calls in flight are aborted.
func (c *Client) CancelBatch(ctx context.Context, id string, force bool) (*api.Batch, error) {
	query := url.Values{}
	if force {
		query.Set("force", "true")
	}
	return c.call[api.Batch](ctx, request{method: http.MethodPost, path: buildBatchPath(id) + "/cancel", query: query})
}

// Filter selects the batches that ListBatches returns.
type Filter struct {
	Status        batch.Status
	TemplateID    string
	TemplatesOnly bool
	KeyName       string
	Metadata      map[string]string // a batch must have every pair
	Search        string
	Limit         int // 0 is no limit
}

// ListBatches returns batches, newest first, and whether filter.Limit omitted any.
func (c *Client) ListBatches(ctx context.Context, filter Filter) (batches []api.Batch, hasMore bool, err error) {
	const maxPageSize = 1000
	query := buildQuery(map[string]string{
		"status": string(filter.Status), "template_id": filter.TemplateID, "key_name": filter.KeyName,
		"search": filter.Search,
	})
	if filter.TemplatesOnly {
		query.Set("templates_only", "true")
	}
	for name, value := range filter.Metadata {
		query.Set("metadata["+name+"]", value)
	}
	for {
		pageSize := maxPageSize
		if filter.Limit > 0 {
			pageSize = min(pageSize, filter.Limit-len(batches))
		}
		query.Set("limit", strconv.Itoa(pageSize))
		page, err := c.call[api.List[api.Batch]](ctx, request{method: http.MethodGet, path: "/batches", query: query})
		if err != nil {
			return nil, false, err
		}
		batches = append(batches, page.Data...)
		if !page.HasMore || page.LastID == nil || len(batches) == filter.Limit {
			return batches, page.HasMore, nil
		}
		query.Set("after", *page.LastID)
	}
}

// Selection selects the results that DownloadResults copies, and their format.
type Selection struct {
	Format      *export.Format
	DeadLetters bool
	Retries     bool // merge in the results of the batch's retries
}

// DownloadResults copies results to w.
func (c *Client) DownloadResults(ctx context.Context, id string, selection Selection, w io.Writer) error {
	r := request{method: http.MethodGet, path: buildBatchPath(id) + "/results", query: url.Values{}}
	if selection.DeadLetters {
		r.path = buildBatchPath(id) + "/dead-letters"
	}
	if selection.Format != export.JSONL {
		r.query.Set("format", selection.Format.Name)
	}
	if selection.Retries {
		r.query.Set("retries", "true")
	}
	body, err := c.openResponse(ctx, r)
	if err != nil {
		return err
	}
	defer body.Close()
	if _, err := io.Copy(w, body); err != nil {
		return fmt.Errorf("download the results: %w", err)
	}
	return nil
}
