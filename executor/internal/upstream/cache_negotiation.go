package upstream

import (
	"bytes"
	"context"
	"net/http"
	"time"

	"github.com/barge/barge/executor/internal/upstream/driver"
	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/translate"
)

const (
	// maxCacheRejections is how many consecutive calls must need a lower cache level before later ones start at it.
	maxCacheRejections = 3
	// cacheLevelLifetime is how long they do, since the rejections may have had another cause.
	cacheLevelLifetime = 10 * time.Minute
	maxCacheModels     = 256
)

// cacheSupport is what a model's responses have shown of the cache level that it accepts.
type cacheSupport struct {
	hasAccepted    bool // a request with all additions
	rejectionCount int
	level          driver.CacheLevel
	expiresAt      time.Time // of level
}

// HasCacheAdditions reports whether the request for row may have members for the prompt cache that row lacks.
func (c *Client) HasCacheAdditions(row *Request) bool {
	return row.Cache.Key != "" || len(row.Cache.Prefixes) > 0 ||
		c.isTranslated(row) && translate.HasCacheMarkers(row.Body)
}

// callWithCache sends row, and sends it again with fewer additions for as long as they may be why it is rejected.
func (c *Client) callWithCache(ctx context.Context, replica *replica, row Request) Outcome {
	support, _ := c.cacheSupport.Get(row.UpstreamModel)
	if time.Now().Before(support.expiresAt) {
		row.Cache.Level = support.level
	}
	initialLevel := row.Cache.Level
	last := c.callReplica(ctx, replica, &row)
	for last.mayRejectAdditions(support.hasAccepted) && c.lowerCacheLevel(&row) {
		last = c.callReplica(ctx, replica, &row)
	}
	if last.isAccepted() {
		c.recordCacheLevel(&row, initialLevel)
	}
	last.outcome.IsUnmarked = row.Cache.Level != driver.CacheFull && c.dialect() == protocol.Anthropic
	return last.outcome
}

// mayRejectAdditions counts a 500 too, which is how some servers fail on a list as content, unless hasAccepted.
func (e *exchange) mayRejectAdditions(hasAccepted bool) bool {
	return e.outcome.Kind != Unsent && e.rejectsForm() || e.status == http.StatusInternalServerError && !hasAccepted
}

// lowerCacheLevel gives row the next level that changes its request, and reports whether there is one.
func (c *Client) lowerCacheLevel(row *Request) bool {
	_, rejectedBody, _ := c.Prepare(row)
	for row.Cache.Level < driver.CacheNone {
		row.Cache.Level++
		if _, body, _ := c.Prepare(row); !bytes.Equal(body, rejectedBody) {
			return true
		}
	}
	return false
}

// recordCacheLevel records that the model accepted row, which was first sent at initialLevel.
func (c *Client) recordCacheLevel(row *Request, initialLevel driver.CacheLevel) {
	support, _ := c.cacheSupport.Get(row.UpstreamModel) // a concurrent update may be lost, which costs a call
	if row.Cache.Level == driver.CacheFull {
		support = cacheSupport{hasAccepted: true}
	} else if row.Cache.Level != initialLevel {
		support.rejectionCount++
		if support.rejectionCount >= maxCacheRejections {
			support.level = row.Cache.Level
			support.expiresAt = time.Now().Add(cacheLevelLifetime)
		}
	}
	c.cacheSupport.Add(row.UpstreamModel, support)
}
