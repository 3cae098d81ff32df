package native

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/barge/barge/executor/internal/costing"
	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/native"
	"github.com/barge/barge/shared/panics"
	"github.com/barge/barge/shared/promptcache"
)

// minPrimingTime is the time before its deadline within which a batch waits for no primers.
const minPrimingTime = 4 * maxPrimerAge

// cachePlan has the prefix groups of the rows that were in a modelQueue before its first part. Its slices are indexed
// by the row number less 1.
type cachePlan struct {
	groups    []*promptcache.Group
	lineBytes []int32
	maxCosts  []batch.Money // nil without a budget
}

// planCache groups the rows of the builder's queue, once, and orders them so that a part has whole groups.
func (b *partBuilder) planCache(ctx context.Context, part *native.Part) {
	queue := b.assignment.queue
	record := b.assignment.record
	settings := b.assignment.route.Upstream
	if !settings.UsesPromptCache() || !promptcache.IsApplicable(record) {
		return
	}
	waiting := queue.batch.term.readLocked(func() []int {
		if queue.cache.isPlanned {
			return nil
		}
		return slices.Clone(queue.rows)
	})
	if len(waiting) == 0 {
		return
	}
	slices.Sort(waiting)
	plan := &cachePlan{lineBytes: make([]int32, record.Total)}
	if b.reservation.account != nil {
		plan.maxCosts = make([]batch.Money, record.Total)
	}
	input := promptcache.Input{RowCount: record.Total, Bytes: record.Lines.Bytes}
	input.ForEachRow = func(visit func(int, string, []byte)) error {
		reader := b.storage.blobs.OpenRows(ctx, record.Lines)
		for _, row := range waiting {
			text, _, err := reader.Read(row)
			if err != nil {
				return err
			}
			body := parseLine(record, text).Body
			plan.lineBytes[row-1] = int32(len(text))
			if plan.maxCosts != nil {
				plan.maxCosts[row-1] = costing.EstimateMaxCost((*config.Price)(part.Price), record.Endpoint, body, nil)
			}
			visit(row-1, record.Endpoint, body)
		}
		return nil
	}
	var grouping *promptcache.Grouping
	// After an error the rows go unmarked. If it persists, writeCandidates reports it.
	_ = panics.Catch(func() (err error) {
		grouping, err = promptcache.GroupRows(settings, input, minPrimedRows)
		return err
	})
	queue.batch.update(func() { queue.applyGrouping(grouping, plan) })
}

// applyGrouping completes plan and makes it q.cache.plan, unless grouping is nil.
func (q *modelQueue) applyGrouping(grouping *promptcache.Grouping, plan *cachePlan) {
	q.cache.isPlanned = true
	if grouping == nil {
		return
	}
	plan.groups = grouping.Groups
	q.cache.plan = plan
	q.cache.entries = map[*promptcache.Group]cacheEntry{}
	positions := make([]int32, len(grouping.Order))
	for position, index := range grouping.Order {
		positions[index] = int32(position)
	}
	slices.SortFunc(q.rows, func(a, b int) int { return cmp.Compare(positions[a-1], positions[b-1]) })
}

// limitToCacheGroups returns how many of the queue's first rows part may take, at most maxRowCount. If groups among
// them need primers, it moves those to the front and selects only them. The caller holds term.mu.
func (b *partBuilder) limitToCacheGroups(part *native.Part, maxRowCount int, now time.Time) int {
	queue := b.assignment.queue
	cache := &queue.cache
	if part.Purpose != native.Control && queue.bisection.rejectionCount > 0 { // cache hints may be the cause
		cache.plan = nil
	}
	if cache.plan == nil || part.Purpose != "" || len(queue.rows) == 0 {
		return maxRowCount
	}
	affordable := queue.rows // a primer's write pays only if the budget also covers the reads
	if account := b.reservation.account; account != nil {
		affordable = cache.plan.selectAffordableRows(queue.rows, account.EstimateRemaining(now))
	}
	rowCount := cache.plan.countFittingRows(affordable, maxRowCount, b.getLimits().Bytes, b.assignment.limit.tokens)
	expiresAt := b.assignment.record.ExpiresAt
	if cache.isProviderSlow || !expiresAt.IsZero() && expiresAt.Sub(now) < minPrimingTime {
		return rowCount
	}
	primers := cache.selectPrimers(affordable[:rowCount], affordable, now)
	if len(primers) == 0 {
		return rowCount
	}
	slices.Sort(primers)
	others := slices.DeleteFunc(queue.rows, func(row int) bool {
		_, isPrimer := slices.BinarySearch(primers, row)
		return isPrimer
	})
	queue.rows = slices.Concat(primers, others)
	cache.primerPartID = part.ID
	cache.primerCreatedAt = now
	return len(primers)
}

// selectAffordableRows returns the first rows whose worst cases add up to at most budget, and at least 1.
func (p *cachePlan) selectAffordableRows(rows []int, budget batch.Money) []int {
	if p.maxCosts == nil {
		return rows
	}
	for count, row := range rows {
		budget -= p.maxCosts[row-1]
		if count > 0 && budget < 0 {
			return rows[:count]
		}
	}
	return rows
}

// countFittingRows returns how many of the first rows are within the limits, and at least 1. A part is written in the
// order of row numbers, so it would otherwise end with some rows of every group.
func (p *cachePlan) countFittingRows(rows []int, maxRowCount int, maxBytes, maxTokens int64) int {
	const addedBytes = 256 // to a line, by its markers and its ID
	var totalBytes int64
	for count, row := range rows {
		totalBytes += int64(p.lineBytes[row-1]) + addedBytes
		if count > 0 && (count == maxRowCount || totalBytes > maxBytes || totalBytes/batch.BytesPerToken > maxTokens) {
			return count
		}
	}
	return len(rows)
}

// readCacheHints acquires term.mu and returns the hints for row in part.
func (b *partBuilder) readCacheHints(row int, part *native.Part) upstream.CacheHints {
	queue := b.assignment.queue
	return queue.batch.term.readLocked(func() upstream.CacheHints {
		return queue.cache.buildHints(row, part, &b.assignment, time.Now())
	})
}
