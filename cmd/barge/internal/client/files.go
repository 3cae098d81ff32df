package client

import (
	"bytes"
	"context"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
)

// UploadFile streams content to the server as a batch's input.
func (c *Client) UploadFile(
	ctx context.Context,
	name string,
	content io.Reader,
	idempotencyKey string,
) (*api.File, error) {
	var envelope bytes.Buffer // the multipart form without content; writing to it cannot fail
	form := multipart.NewWriter(&envelope)
	_ = form.WriteField("purpose", batch.PurposeBatch)
	_, _ = form.CreateFormFile("file", name)
	prefixSize := int64(envelope.Len())
	_ = form.Close()
	return c.call[api.File](ctx, request{
		method: http.MethodPost, path: "/files", contentType: form.FormDataContentType(), idempotencyKey: idempotencyKey,
		body: io.MultiReader(io.LimitReader(&envelope, prefixSize), content, &envelope),
	})
}

// DeleteFile removes a file. Batches made from it keep their rows.
func (c *Client) DeleteFile(ctx context.Context, id string) error {
	_, err := c.call[api.Deleted](ctx, request{method: http.MethodDelete, path: "/files/" + url.PathEscape(id)})
	return err
}
