package result

import (
	"context"
	"strings"

	"github.com/barge/barge/shared/blob"
	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/ids"
)

// Offload moves a Line longer than MaxInlineLine to a blob. The blob's ID ends in batchID, which exempts it from the
// sweep while the batch runs.
func (r *Result) Offload(ctx context.Context, blobs *blob.Store, batchID string) error {
	if len(r.Line) <= MaxInlineLine {
		return nil
	}
	ref, err := blobs.Put(ctx, ids.Blob.New()+"-"+batchID, r.Line, disk.Results)
	if err == nil {
		r.Large = ref
		r.Line = nil
	}
	return err
}

// SplitBlobID splits the ID that Offload gave a blob. For a blob of no batch, batchID is empty.
func SplitBlobID(id string) (blobID, batchID string) {
	blobID, batchID, _ = strings.Cut(id, "-")
	return blobID, batchID
}

// LoadLine returns r.Line, or reads it from its blob if it was offloaded.
func (r *Result) LoadLine(ctx context.Context, blobs *blob.Store) ([]byte, error) {
	if r.Large.ID == "" {
		return r.Line, nil
	}
	line, err := blobs.ReadRange(ctx, r.Large, 0, int(r.Large.Bytes))
	if err != nil || r.OriginalRow == 0 {
		return line, err
	}
	return r.completeLine(line), nil
}
