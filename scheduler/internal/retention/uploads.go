package retention

import (
	"context"
	"time"

	"github.com/barge/barge/shared/syncutil"
)

const (
	// uploadGracePeriod lets a completion that began just before the expiry finish.
	uploadGracePeriod = 20 * time.Second
	// maxUploadScanInterval is less than an upload's TTL, so that a scan sees
	// each upload before it expires.
	maxUploadScanInterval = 30 * time.Minute
	uploadRetryDelay      = 10 * time.Second
)

// runUploadExpiry deletes the parts of each upload when it expires, until ctx
// ends. Sweep deletes those of the uploads that expired before it started.
func (c *Cleaner) runUploadExpiry(ctx context.Context) {
	expiredAfter := time.Now().Add(-uploadGracePeriod)
	for {
		expiredBy := time.Now().Add(-uploadGracePeriod)
		delay, err := c.deleteExpiredParts(ctx, expiredAfter, expiredBy)
		if err == nil {
			expiredAfter = expiredBy
		} else if ctx.Err() == nil {
			c.log.Warn("cannot delete the parts of expired uploads; will retry", "error", err)
			delay = uploadRetryDelay
		}
		if syncutil.Sleep(ctx, delay) != nil {
			return
		}
	}
}

// deleteExpiredParts deletes the parts of the uploads that expired after
// expiredAfter and by expiredBy. It returns the time from expiredBy to the next
// expiry, or maxUploadScanInterval if that is less.
func (c *Cleaner) deleteExpiredParts(ctx context.Context, expiredAfter, expiredBy time.Time) (time.Duration, error) {
	uploads, err := c.store.Uploads.List(ctx, ">")
	if err != nil {
		return 0, err
	}
	delay := maxUploadScanInterval
	for _, upload := range uploads {
		if upload.FileID != "" || upload.Cancelled || !upload.ExpiresAt.After(expiredAfter) {
			continue
		}
		if upload.ExpiresAt.After(expiredBy) {
			delay = min(delay, upload.ExpiresAt.Sub(expiredBy))
			continue
		}
		for _, part := range upload.Parts {
			if err := c.store.Blobs.Delete(ctx, part); err != nil {
				return 0, err
			}
		}
	}
	return delay, nil
}
