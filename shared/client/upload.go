package client

import (
	"context"
	"fmt"
	"io"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"
)

const maxConcurrentParts = 3

type createUploadRequest struct {
	Bytes    int64  `json:"bytes"`
	Filename string `json:"filename"`
	Purpose  string `json:"purpose"`
}

type completeUploadRequest struct {
	ID      string   `json:"id"`
	PartIDs []string `json:"part_ids"`
}

type upload struct {
	ID   string `json:"id"`
	File byID   `json:"file"`
}

// Upload stores size bytes of JSONL, CSV, Parquet or xlsx as a file, and returns its id for
// NewBatch.InputFileID. It buffers only a few parts at a time.
func (c *Client) Upload(ctx context.Context, name string, content io.Reader, size int64) (fileID string, err error) {
	parts, err := c.sendParts(ctx, name, content, size)
	if err != nil {
		return "", err
	}
	completed, err := c.requestJSON[upload](ctx, "uploads.complete", nil, parts)
	if err != nil {
		return "", err
	}
	return completed.File.ID, nil
}

// sendParts uploads content in parts. It does not cancel a failed upload, which expires on the server.
func (c *Client) sendParts(
	ctx context.Context, name string, content io.Reader, size int64,
) (*completeUploadRequest, error) {
	request := createUploadRequest{Bytes: size, Filename: name, Purpose: "batch"}
	created, err := c.requestJSON[upload](ctx, "uploads.create", nil, request)
	if err != nil {
		return nil, err
	}
	partSize := int64(c.getMaxBodyBytes())
	partIDs := make([]string, (size+partSize-1)/partSize)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxConcurrentParts)
	for i := range partIDs {
		part := make([]byte, min(partSize, size-int64(i)*partSize))
		if _, err := io.ReadFull(content, part); err != nil {
			group.Go(func() error { return fmt.Errorf("barge: read the %d bytes to upload: %w", size, err) })
			break
		}
		group.Go(func() error {
			added, err := c.requestBytes[byID](ctx, "uploads.part", nats.Header{"Upload-Id": {created.ID}}, part)
			if err == nil {
				partIDs[i] = added.ID
			}
			return err
		})
		if ctx.Err() != nil {
			break
		}
	}
	return &completeUploadRequest{ID: created.ID, PartIDs: partIDs}, group.Wait()
}
