package admission

import (
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/dustin/go-humanize"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/store"
)

// The error codes for a workspace's limits.
const (
	CodeStorageLimit     = "storage_limit_exceeded"
	CodeActiveBatchLimit = "too_many_active_batches"
)

// IsLackOfCapacity reports whether err says that the disk is full or that a workspace is at a limit. Unlike other
// rejections, that passes without a change to the configuration.
func IsLackOfCapacity(err error) bool {
	rejection, isRejection := errors.AsType[*api.Error](err)
	return errors.Is(err, disk.ErrFull) ||
		isRejection && (rejection.Code == CodeStorageLimit || rejection.Code == CodeActiveBatchLimit)
}

// CheckRunCapacity returns an error that satisfies IsLackOfCapacity if a run of template would get one now.
func (c *Creator) CheckRunCapacity(template *batch.Record) error {
	run := template.NewRun()
	if err := c.checkOutputSpace(&run); err != nil {
		return err
	}
	usage := c.Store.Catalog.GetWorkspaceUsage(template.Workspace)
	return checkLimits(c.getWorkspace(template.Workspace), usage, store.Claim{IsBatch: true})
}

// checkOutputSpace requires the disk space with which record could end at once.
func (c *Creator) checkOutputSpace(record *batch.Record) error {
	return c.Disk.CheckSpace(disk.Input, record.EstimateOutputBytes())
}

// getWorkspace returns settings without limits for a workspace that the configuration lacks.
func (c *Creator) getWorkspace(name string) *config.Workspace {
	if settings := c.Config.Get().Workspaces[name]; settings != nil {
		return settings
	}
	return &config.Workspace{Name: name}
}

// checkLimits returns a rejection if claim does not fit beside usage.
func checkLimits(settings *config.Workspace, usage store.WorkspaceUsage, claim store.Claim) error {
	if claim.IsBatch && settings.MaxActiveBatches > 0 && usage.ActiveBatchCount >= settings.MaxActiveBatches {
		return api.Errorf(http.StatusTooManyRequests, CodeActiveBatchLimit,
			"The workspace %s has reached its max_active_batches of %d. Wait until a batch has ended, or cancel one.",
			settings.Name, settings.MaxActiveBatches)
	}
	if settings.MaxStorage > 0 && usage.StoredBytes+claim.Bytes > settings.MaxStorage {
		return newStorageError(settings, usage.StoredBytes)
	}
	return nil
}

func newStorageError(settings *config.Workspace, storedBytes int64) error {
	return api.Errorf(http.StatusForbidden, CodeStorageLimit,
		"This would take the workspace %s above its max_storage of %s; it holds %s. Delete files or batches.",
		settings.Name, humanize.IBytes(uint64(settings.MaxStorage)), humanize.IBytes(uint64(storedBytes)))
}

// GetUsage returns what counts against the limits of workspace, its unfinished uploads included.
func (c *Creator) GetUsage(ctx context.Context, workspace string) (store.WorkspaceUsage, error) {
	claims, err := c.Store.Claims.Get(ctx, workspace)
	if errors.Is(err, store.ErrNotFound) {
		claims = &store.Claims{}
	} else if err != nil {
		return store.WorkspaceUsage{}, err
	}
	settled, _, err := c.sumUsage(ctx, workspace, claims, "")
	return settled, err
}

// LimitInput returns a reader of content that fails once that cannot fit the max_storage of workspace, so that the
// rest is not stored in vain. A request that may repeat an earlier one needs no free storage.
func (c *Creator) LimitInput(
	ctx context.Context, workspace string, content io.Reader, mayBeReplay bool,
) (io.Reader, error) {
	settings := c.getWorkspace(workspace)
	if settings.MaxStorage == 0 {
		return content, nil
	}
	if err := c.Store.Catalog.Sync(ctx); err != nil {
		return nil, err
	}
	storedBytes := c.Store.Catalog.GetWorkspaceUsage(workspace).StoredBytes
	limited := &limitedReader{
		source: content, remainingBytes: settings.MaxStorage, limitErr: newStorageError(settings, storedBytes),
	}
	if !mayBeReplay {
		limited.remainingBytes -= storedBytes
	}
	return limited, nil
}

// limitedReader returns limitErr once source has more than remainingBytes.
type limitedReader struct {
	source         io.Reader
	remainingBytes int64
	limitErr       error
}

func (r *limitedReader) Read(buffer []byte) (int, error) {
	n, err := r.source.Read(buffer)
	r.remainingBytes -= int64(n)
	if r.remainingBytes < 0 {
		return 0, r.limitErr
	}
	return n, err
}
