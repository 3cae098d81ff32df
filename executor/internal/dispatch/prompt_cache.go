package dispatch

import (
	"slices"
	"time"

	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/promptcache"
)

// A flow may hold this many rows in stateAwaitingCache: a minimum, and a multiple of the concurrency limit. More
// would open groups whose entries expire before their rows run.
const (
	minCacheWaitLimit    = 256
	cacheWaitRowsPerSlot = 8
)

// isCacheTracked reports whether r uses batchState.warmup on its current candidate. It does not on a fallback, since
// no other row of its group may follow it there.
func (r *row) isCacheTracked() bool {
	return r.cache.HasPrefix() && r.candidate.index == 0 && r.candidate.route.Upstream.UsesPromptCache()
}

// beginCacheUse sets the cache hints of c. If c writes an entry, the rows that will read it stop being queued.
func (e *Engine) beginCacheUse(c *call, r *row, now time.Time) {
	settings := r.candidate.route.Upstream
	if !r.cache.HasPrefix() || !settings.UsesPromptCache() {
		return
	}
	hints := &c.request.Cache
	var isWriter bool
	c.isCacheTracked = r.isCacheTracked()
	if c.isCacheTracked {
		hints.Prefixes, isWriter = r.batch.warmup.BeginCall(&r.cache, now)
	}
	if settings.Type != config.TypeAnthropic { // OpenAI writes every prompt, so a marker adds no cost
		hints.Prefixes = r.cache.ListPrefixes()
		hints.Key = promptcache.NewKey(r.batch.record.Workspace, hints.Prefixes[0])
	}
	if isWriter {
		e.updateCacheWaits(c.flow, now)
	}
}

func (c *call) endCacheUse(outcome *upstream.Outcome) {
	if c.isCacheTracked {
		c.batch.warmup.EndCall(&c.rows[0].cache, outcome)
	}
}

// reviewCacheWaits calls updateCacheWaits for each flow of q in which a row may have to wait, or stop waiting.
func (e *Engine) reviewCacheWaits(q *upstreamQueue, now time.Time) {
	for _, f := range q.flows {
		if len(f.awaitingCache) > 0 || f.queuedRows > 0 && f.batch.warmup.HasWriters() {
			e.updateCacheWaits(f, now)
		}
	}
}

// updateCacheWaits moves the rows of f between stateQueued and stateAwaitingCache.
func (e *Engine) updateCacheWaits(f *flow, now time.Time) {
	mustWait := func(r *row) bool {
		return r.isCacheTracked() && !e.isDue(f.batch.warmup.GetStartTime(&r.cache, now), now)
	}
	var released []*row
	f.awaitingCache = slices.DeleteFunc(f.awaitingCache, func(r *row) bool {
		if mustWait(r) {
			return false
		}
		r.setState(stateQueued)
		released = append(released, r)
		return true
	})
	for _, queued := range [...]*[]*row{&f.retries, &f.untried} {
		*queued = slices.DeleteFunc(*queued, func(r *row) bool {
			if !mustWait(r) {
				return false
			}
			r.setState(stateAwaitingCache)
			f.awaitingCache = append(f.awaitingCache, r)
			return true
		})
	}
	if len(released) > 0 {
		f.untried = append(released, f.untried...) // before their entries expire
		f.hasReleasedRows = true
	}
	f.queue.hasBlockedFlow = true // so that updateBlockedFlows runs
}

// hasCacheBacklog reports whether f needs no further rows, because enough wait for the cache or have just stopped.
func (f *flow) hasCacheBacklog(now time.Time) bool {
	if len(f.awaitingCache) == 0 && !f.hasReleasedRows {
		return false
	}
	limit := f.queue.concurrencyLimit(now)
	f.hasReleasedRows = f.hasReleasedRows && f.queuedRows > limit
	return f.hasReleasedRows || len(f.awaitingCache) >= max(minCacheWaitLimit, cacheWaitRowsPerSlot*limit)
}
