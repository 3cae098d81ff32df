package admission

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/retry"
	"github.com/barge/barge/shared/store"
)

const (
	// claimTTL frees the claim of a process that died while it stored a record.
	claimTTL = time.Minute
	// maxClaimWait bounds the wait of a request that fits only if a concurrent one fails.
	maxClaimWait = 5 * time.Second
	// maxClaimCount keeps the claims of a workspace within one NATS message.
	maxClaimCount = 4096
)

// contestedError is a rejection that depends on records that are being stored, and which may count twice.
type contestedError struct{ error }

func (e contestedError) Unwrap() error { return e.error }

// Demand is what a new record adds to its workspace.
type Demand struct {
	Workspace string
	// Content counts unless a record refers to it already.
	Content batch.BlobRef
	IsBatch bool
	// UploadID is the upload that the record replaces, if any. Its claim does not count.
	UploadID string
}

// Claim takes demand from the workspace's limits, atomically across processes. The caller stores the record, and
// then calls release. A workspace without limits costs no request.
func (c *Creator) Claim(ctx context.Context, demand Demand) (release func(), err error) {
	settings := c.getWorkspace(demand.Workspace)
	if settings.MaxStorage == 0 && (settings.MaxActiveBatches == 0 || !demand.IsBatch) {
		return func() {}, nil
	}
	if err := c.Store.Catalog.Sync(ctx); err != nil {
		return nil, err
	}
	claim := store.Claim{IsBatch: demand.IsBatch, ExpiresAt: time.Now().Add(claimTTL)}
	if !c.Store.Catalog.IsBlobReferenced(demand.Content.ID) {
		claim.Bytes = demand.Content.Bytes
	}
	id := rand.Text()
	if err := c.addClaim(ctx, demand.Workspace, id, claim, demand.UploadID); err != nil {
		return nil, err
	}
	return func() { c.removeClaim(ctx, demand.Workspace, id) }, nil
}

// ClaimUpload takes the declared size of upload from its workspace's max_storage, until ReleaseUpload or its expiry.
func (c *Creator) ClaimUpload(ctx context.Context, upload *batch.Upload) error {
	if c.getWorkspace(upload.Workspace).MaxStorage == 0 {
		return nil
	}
	claim := store.Claim{Bytes: upload.Bytes, IsUpload: true, ExpiresAt: upload.ExpiresAt}
	return c.addClaim(ctx, upload.Workspace, upload.ID, claim, "")
}

// ReleaseUpload undoes ClaimUpload.
func (c *Creator) ReleaseUpload(ctx context.Context, upload *batch.Upload) {
	c.removeClaim(ctx, upload.Workspace, upload.ID)
}

func (c *Creator) addClaim(ctx context.Context, workspace, id string, claim store.Claim, uploadID string) error {
	add := func(claims *store.Claims) error {
		settled, total, err := c.sumUsage(ctx, workspace, claims, uploadID)
		if err != nil {
			return err
		}
		settings := c.getWorkspace(workspace)
		if claim.Bytes == 0 { // as for CheckRunCapacity, only records count
			settled.StoredBytes = c.Store.Catalog.GetWorkspaceUsage(workspace).StoredBytes
			total.StoredBytes = settled.StoredBytes
		}
		if err := checkLimits(settings, settled, claim); err != nil {
			return err
		}
		if err := checkLimits(settings, total, claim); err != nil {
			return contestedError{err}
		}
		if len(claims.ByID) >= maxClaimCount {
			return api.Errorf(http.StatusTooManyRequests, "too_many_requests",
				"The workspace %s has %d unfinished uploads and creates. Complete or cancel some.", workspace, maxClaimCount)
		}
		claims.ByID[id] = claim
		return nil
	}
	isContested := func(err error) bool { return errors.As(err, new(contestedError)) }
	loop := retry.Loop{
		InitialDelay: 5 * time.Millisecond, MaxDelay: 250 * time.Millisecond, Timeout: maxClaimWait, IsRetryable: isContested,
	}
	_, err := loop.Run(ctx, func() (struct{}, error) {
		err := c.updateClaims(ctx, workspace, add)
		if errors.Is(err, store.ErrNotFound) {
			err = c.Store.Claims.Create(ctx, workspace, &store.Claims{})
			if err == nil || errors.Is(err, store.ErrExists) {
				err = c.updateClaims(ctx, workspace, add)
			}
		}
		return struct{}{}, err
	})
	return err
}

// removeClaim reports no error, because the claim expires.
func (c *Creator) removeClaim(ctx context.Context, workspace, id string) {
	_ = c.updateClaims(context.WithoutCancel(ctx), workspace, func(claims *store.Claims) error {
		delete(claims.ByID, id)
		return nil
	})
}

// updateClaims applies change by compare-and-set. Its lock only spares the requests of one process their conflicts.
func (c *Creator) updateClaims(ctx context.Context, workspace string, change func(*store.Claims) error) error {
	stored, _ := c.claimLocks.LoadOrStore(workspace, new(sync.Mutex))
	lock, _ := stored.(*sync.Mutex)
	lock.Lock()
	defer lock.Unlock()
	_, err := c.Store.Claims.Update(ctx, workspace, change)
	return err
}

// sumUsage deletes the expired claims, and returns the usage of the records and uploads, and that with all claims.
// claims must have been read already: a claim that was released by then has its record in the synced catalog.
func (c *Creator) sumUsage(
	ctx context.Context, workspace string, claims *store.Claims, ignoredID string,
) (settled, total store.WorkspaceUsage, err error) {
	if err := c.Store.Catalog.Sync(ctx); err != nil {
		return settled, total, err
	}
	maps.DeleteFunc(claims.ByID, func(_ string, claim store.Claim) bool { return time.Now().After(claim.ExpiresAt) })
	settled = c.Store.Catalog.GetWorkspaceUsage(workspace)
	total = settled
	for id, claim := range claims.ByID {
		if id == ignoredID {
			continue
		}
		total.StoredBytes += claim.Bytes
		if claim.IsUpload {
			settled.StoredBytes += claim.Bytes
		}
		if claim.IsBatch {
			total.ActiveBatchCount++
		}
	}
	return settled, total, nil
}
