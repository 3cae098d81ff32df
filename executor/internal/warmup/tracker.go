// Package warmup decides which rows of a batch write a provider's prompt cache, and which wait to read it.
//
// A write costs more than uncached input, so a row is a writer only if the executor holds another row that will read
// its entry. That decision needs no other executor and no stored state, and so holds after a restart.
package warmup

import (
	"maps"
	"time"

	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/promptcache"
)

const (
	// The published discount on a read and surcharge on a write, in percent of the input price.
	readDiscountPercent   = 90
	writeSurchargePercent = 25
	// maxFutileCalls is how many calls must miss a written entry, or have their markers rejected, before marking stops.
	maxFutileCalls = 4
	minPruneCount  = 1024
)

// Tracker holds the cache entries of one batch. The zero value is ready to use. It is not safe for concurrent use.
type Tracker struct {
	entries     map[promptcache.Prefix]*entry
	pruneCount  int // the size of entries at which unused ones are deleted
	writerCount int // over all entries
	lastStartAt time.Time

	futileCount int
	balance     int64 // the discounts less the surcharges so far, in percent of a token's price
}

// Row is the state of one row. The zero value is a row without a shared prefix.
type Row struct {
	entries   []*entry // the shortest prefix first
	isPending bool     // it is counted in each pendingCount
	// The call in flight reads entries[:readCount], and writes entries[readCount:markedCount].
	readCount, markedCount int
}

// AddRow returns the state of a newly buffered row that has prefixes. The caller must end it with Row.Remove.
func (t *Tracker) AddRow(prefixes []promptcache.Prefix, now time.Time) (row Row) {
	if len(prefixes) == 0 {
		return row
	}
	if len(t.entries) >= t.pruneCount {
		t.pruneEntries(now)
	}
	for _, prefix := range prefixes {
		if t.entries[prefix] == nil {
			t.entries[prefix] = &entry{prefix: prefix}
		}
		row.entries = append(row.entries, t.entries[prefix])
	}
	row.setPending(true)
	return row
}

func (t *Tracker) pruneEntries(now time.Time) {
	if t.entries == nil {
		t.entries = map[promptcache.Prefix]*entry{}
	}
	maps.DeleteFunc(t.entries, func(_ promptcache.Prefix, e *entry) bool {
		return e.pendingCount+e.writerCount == 0 && e.isExpired(now)
	})
	t.pruneCount = max(2*len(t.entries), minPruneCount)
}

// HasWriters reports whether any row may have to wait.
func (t *Tracker) HasWriters() bool { return t.writerCount > 0 }

// isFutile reports whether the upstream rejects markers, or bills more for them than it discounts.
func (t *Tracker) isFutile() bool { return t.futileCount >= maxFutileCalls && t.balance <= 0 }

// GetStartTime returns when row may start if no writer ends first. It is zero for a row that need not wait.
func (t *Tracker) GetStartTime(row *Row, now time.Time) (startAt time.Time) {
	for _, e := range row.entries {
		if e.writerCount == 0 || e.isReadable(now) || t.isFutile() {
			continue
		}
		if writerAt := e.getNextWriterTime(); writerAt.After(now) && writerAt.After(startAt) {
			startAt = writerAt
		}
	}
	return startAt
}

// BeginCall returns the prefixes that the call for row should mark, and whether it writes any of them.
func (t *Tracker) BeginCall(row *Row, now time.Time) (prefixes []promptcache.Prefix, isWriter bool) {
	row.setPending(false)
	// If the batch's calls are this far apart, an entry would expire before the next one.
	isTooSlow := !t.lastStartAt.IsZero() && now.Sub(t.lastStartAt) >= entryLifetime
	t.lastStartAt = now
	row.readCount = 0
	for _, e := range row.entries {
		canRead := e.isReadable(now) && !isWriter
		canWrite := e.writerCount > 0 || e.pendingCount > 0 && e.failedCount < maxFailedWriters && !isTooSlow
		if t.isFutile() || !canRead && !canWrite {
			break
		}
		if canRead {
			row.readCount++
		} else {
			isWriter = true
			e.isWritten = false
			e.writerCount++
			t.writerCount++
		}
		e.lastUseAt = now
		prefixes = append(prefixes, e.prefix)
	}
	row.markedCount = len(prefixes)
	return prefixes, isWriter
}

// EndCall records the outcome of the call that BeginCall began.
func (t *Tracker) EndCall(row *Row, outcome *upstream.Outcome) {
	usage := outcome.Usage
	isAnswered := outcome.Kind == upstream.Succeeded || usage.Input > 0
	row.setPending(outcome.Kind != upstream.Succeeded)
	for _, e := range row.entries[row.readCount:row.markedCount] {
		e.writerCount--
		t.writerCount--
		e.isWritten = e.isWritten || isAnswered && !outcome.IsUnmarked
		e.failedCount++
	}
	if !isAnswered {
		return
	}
	for _, e := range row.entries {
		e.failedCount = 0
	}
	t.balance += readDiscountPercent*usage.Cached - writeSurchargePercent*usage.CacheWrite
	hasMissed := row.readCount > 0 && usage.Cached == 0 && usage.CacheWrite > 0
	if hasMissed || row.markedCount > 0 && outcome.IsUnmarked {
		t.futileCount++
	}
}

// ListPrefixes returns the prefixes of r, the shortest first.
func (r *Row) ListPrefixes() (prefixes []promptcache.Prefix) {
	for _, e := range r.entries {
		prefixes = append(prefixes, e.prefix)
	}
	return prefixes
}

// HasPrefix reports whether r shares a prefix with other rows.
func (r *Row) HasPrefix() bool { return len(r.entries) > 0 }

// Remove records that r will make no further call.
func (r *Row) Remove() { r.setPending(false) }

func (r *Row) setPending(isPending bool) {
	if isPending == r.isPending {
		return
	}
	r.isPending = isPending
	for _, e := range r.entries {
		if isPending {
			e.pendingCount++
		} else {
			e.pendingCount--
		}
	}
}
