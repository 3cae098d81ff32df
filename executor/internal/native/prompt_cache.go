package native

import (
	"slices"
	"time"

	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/native"
	"github.com/barge/barge/shared/promptcache"
	"github.com/barge/barge/shared/translate"
)

const (
	// minPrimedRows is the smallest group for which a write at twice the input price and the reads cost less than
	// uncached input.
	minPrimedRows = 3
	// maxPrimerAge is half of the lifetime that a primer requests. The other half is for the part that reads its entry.
	maxPrimerAge = 30 * time.Minute
	// maxFailedPrimers is the number of consecutive failed primers after which a group runs unmarked.
	maxFailedPrimers = 2
)

// queueCache is the state of a modelQueue's rows in the provider's prompt cache. The rows of a part run concurrently,
// so all would write a prefix that they share. A part of primers, one row for each group, therefore runs first.
//
// The state is in memory only. A new leader primes the waiting rows again.
type queueCache struct {
	isPlanned bool
	plan      *cachePlan // nil if no row is marked
	entries   map[*promptcache.Group]cacheEntry

	primerPartID    string // of the latest part of primers
	primerCreatedAt time.Time
	isProviderSlow  bool // a part of primers took longer than maxPrimerAge
	// unmarkedRows has the rows that failed with cache hints, and the part in which they did.
	unmarkedRows map[int]string
}

// cacheEntry is the state of one group's prefix.
type cacheEntry struct {
	primedAt    time.Time // when the part of its latest successful primer was built
	failedCount int       // the primers since then
}

func (c *queueCache) isReadable(group *promptcache.Group, now time.Time) bool {
	return now.Sub(c.entries[group].primedAt) < maxPrimerAge
}

// awaitsPrimers reports whether the next part of q must wait for a part of primers. The caller holds term.mu.
func (q *modelQueue) awaitsPrimers(now time.Time) bool {
	c := &q.cache
	isPrimerPart := func(part *native.Part) bool { return part.ID == c.primerPartID && part.IsOpen() }
	if c.primerPartID == "" || !slices.ContainsFunc(q.batch.parts, isPrimerPart) {
		return false
	}
	c.isProviderSlow = c.isProviderSlow || now.Sub(c.primerCreatedAt) >= maxPrimerAge
	return !c.isProviderSlow
}

// selectPrimers returns one row of candidates for each group that needs a primer. waiting may all read its entry.
func (c *queueCache) selectPrimers(candidates, waiting []int, now time.Time) (primers []int) {
	waitingCounts := map[*promptcache.Group]int{}
	for _, row := range waiting {
		for group := c.getGroup(row); group != nil; group = group.Parent {
			waitingCounts[group]++
		}
	}
	for depth := translate.MaxCacheMarkers - 1; depth >= 0; depth-- { // a primer also writes the enclosing prefixes
		for _, row := range candidates {
			group := c.getGroup(row)
			if group == nil || group.Depth != depth || waitingCounts[group] < minPrimedRows ||
				c.isReadable(group, now) || c.entries[group].failedCount >= maxFailedPrimers {
				continue
			}
			primers = append(primers, row)
			for ; group != nil; group = group.Parent {
				delete(waitingCounts, group)
			}
		}
	}
	return primers
}

// getGroup returns the innermost group of row, or nil if it gets no hints.
func (c *queueCache) getGroup(row int) *promptcache.Group {
	if c.plan == nil || c.unmarkedRows[row] != "" {
		return nil
	}
	return c.plan.groups[row-1]
}

// buildHints returns the hints for row in part.
func (c *queueCache) buildHints(row int, part *native.Part, a *assignment, now time.Time) (hints upstream.CacheHints) {
	group := c.getGroup(row)
	if c.unmarkedRows[row] != "" || a.queue.bisection.rejectionCount > 0 || part.Purpose == native.Retrial {
		hints.Level = upstream.CacheNone
	}
	if group == nil || c.entries[group].failedCount >= maxFailedPrimers {
		return hints
	}
	hints.IsLongLived = part.ID == c.primerPartID
	if a.route.Upstream.Type != config.TypeAnthropic { // OpenAI writes every prompt, so a marker adds no cost
		hints.Key = promptcache.NewKey(a.record.Workspace, group.ListPrefixes()[0])
	} else if !hints.IsLongLived {
		for group != nil && !c.isReadable(group, now) {
			group = group.Parent
		}
	}
	hints.Prefixes = group.ListPrefixes()
	return hints
}

// recordOutcome reports whether row must run again without cache hints, as the provider may have rejected those.
func (c *queueCache) recordOutcome(row int, part *native.Part, outcome *upstream.Outcome) (mustRetry bool) {
	if part.ID == c.primerPartID {
		c.recordPrimer(c.getGroup(row), isResponse(outcome))
	}
	if outcome.Kind != upstream.Rejected && outcome.Kind != upstream.ServerError {
		return false
	}
	if c.unmarkedRows == nil {
		c.unmarkedRows = map[int]string{}
	}
	if c.unmarkedRows[row] == "" {
		c.unmarkedRows[row] = part.ID
	}
	return outcome.Kind == upstream.Rejected && c.unmarkedRows[row] == part.ID
}

func (c *queueCache) recordPrimer(group *promptcache.Group, hasSucceeded bool) {
	if group != nil && !hasSucceeded {
		c.entries[group] = cacheEntry{failedCount: c.entries[group].failedCount + 1}
	}
	for ; group != nil && hasSucceeded; group = group.Parent {
		c.entries[group] = cacheEntry{primedAt: c.primerCreatedAt}
	}
}

// applyCacheOutcome records the outcome of row. It changes a rejection that cache hints may have caused to not run.
func (c *collector) applyCacheOutcome(row int, latest *rowOutcome) {
	if !c.part.HasCacheHints || latest.isNotRun {
		return
	}
	c.batch.term.mu.Lock()
	defer c.batch.term.mu.Unlock()
	latest.isNotRun = c.batch.getQueue(c.part.Model).cache.recordOutcome(row, c.part, &latest.outcome)
}
