package rowplan

import (
	"cmp"
	"context"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/bits-and-blooms/bitset"
	"golang.org/x/sync/semaphore"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/blob"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/panics"
	"github.com/barge/barge/shared/promptcache"
	"github.com/barge/barge/shared/rows"
	"github.com/barge/barge/shared/spool"
)

const (
	// minRowCount is the smallest batch worth planning. Fewer rows fit a server's cache in any order.
	minRowCount = 16
	// maxImmediateInputBytes is the largest input that is planned quickly enough for its first row to wait.
	maxImmediateInputBytes = 64 << 20
	// These limits on concurrent builds bound the memory used by Keys.
	maxImmediateBuilds = 4
	maxQueuedBuilds    = 2
	// The copies of all plans take at most 1/copySpaceDivisor of the space that input may use. The remainder is for
	// results.
	copySpaceDivisor = 4
)

// IsApplicable reports, without reading its rows, whether a batch could benefit from a Plan.
func IsApplicable(record *batch.Record, upstream *config.Upstream) bool {
	return promptcache.IsApplicable(record) && (record.Total >= minRowCount || upstream.UsesPromptCache())
}

// Planner builds plans. It is safe for concurrent use.
type Planner struct {
	blobs            *blob.Store
	disk             *disk.Guard
	scratchDirectory string
	immediateSlots   *semaphore.Weighted
	queuedSlots      *semaphore.Weighted
	copiedBytes      atomic.Int64 // of the inputs of open plans
}

// NewPlanner returns a Planner that reads inputs from blobs and copies them to scratchDirectory.
func NewPlanner(blobs *blob.Store, guard *disk.Guard, scratchDirectory string) *Planner {
	return &Planner{
		blobs:            blobs,
		disk:             guard,
		scratchDirectory: scratchDirectory,
		immediateSlots:   semaphore.NewWeighted(maxImmediateBuilds),
		queuedSlots:      semaphore.NewWeighted(maxQueuedBuilds),
	}
}

// Plan is the order and the groups of a batch's rows. Blobs can only be read sequentially,
// so it reads reordered rows from a local copy of the input.
type Plan struct {
	order   Order
	offsets []int64
	sizes   []int32
	input   *spool.File
	// releaseSpace returns the size of input to the Planner.
	releaseSpace func()
}

// Build is the pending construction of one Plan. Its Run must be called once.
type Build struct {
	// IsImmediate reports that the input is small and that Run waits for no other build.
	IsImmediate bool
	// UnsentRows, which the caller may set, are in no group: a prefix that only they share is never read from a cache.
	UnsentRows bitset.BitSet

	planner *Planner
	record  *batch.Record
}

// NewBuild reserves a slot for a small input, if one is free. Any other build is queued when it runs.
func (p *Planner) NewBuild(record *batch.Record) Build {
	isImmediate := record.Lines.Bytes <= maxImmediateInputBytes && p.immediateSlots.TryAcquire(1)
	return Build{IsImmediate: isImmediate, planner: p, record: record}
}

// Run orders the rows for the prefix cache of upstream, unless ctx ends first. It
// returns a nil Plan if the input order is good enough and the rows form no groups.
func (b Build) Run(ctx context.Context, upstream *config.Upstream) (_ *Plan, err error) {
	defer panics.Recover(&err)
	slots := b.planner.immediateSlots
	if !b.IsImmediate {
		slots = b.planner.queuedSlots
		if err := slots.Acquire(ctx, 1); err != nil {
			return nil, err
		}
	}
	defer slots.Release(1)
	return b.planner.buildPlan(ctx, b.record, upstream, &b.UnsentRows)
}

func (p *Planner) buildPlan(
	ctx context.Context, record *batch.Record, upstream *config.Upstream, unsentRows *bitset.BitSet,
) (*Plan, error) {
	plan := &Plan{offsets: make([]int64, record.Total), sizes: make([]int32, record.Total)}
	input := promptcache.Input{RowCount: record.Total, Bytes: record.Lines.Bytes}
	input.ForEachRow = func(visit func(int, string, []byte)) error {
		reader := p.blobs.OpenRows(ctx, record.Lines)
		for i := range record.Total {
			text, offset, err := reader.Read(i + 1)
			if err != nil {
				return err
			}
			plan.offsets[i] = offset
			plan.sizes[i] = int32(len(text))
			var line rows.Line
			if !unsentRows.Test(uint(i + 1)) {
				line = rows.ParseLine(text)
			}
			visit(i, cmp.Or(line.URL, record.Endpoint, rows.DefaultEndpoint), line.Body)
		}
		return nil
	}
	var err error
	plan.order, err = computeOrder(input, upstream)
	switch {
	case err != nil:
		return nil, err
	case !plan.IsReordered() && plan.order.PrefixKeys == nil:
		return nil, nil
	case !plan.IsReordered():
		return &Plan{order: plan.order}, nil
	}
	if plan.releaseSpace, err = p.reserveSpace(record.Lines.Bytes); err != nil {
		return nil, err
	}
	plan.input = spool.New(spool.Options{Directory: p.scratchDirectory, Guard: p.disk, Use: disk.Input})
	if _, err := io.Copy(plan.input, p.blobs.Open(ctx, record.Lines, 0)); err != nil {
		plan.Close()
		return nil, err
	}
	return plan, nil
}

// reserveSpace counts a copy of byteCount bytes until release is called, unless the copies would then exceed their
// share of the disk.
func (p *Planner) reserveSpace(byteCount int64) (release func(), err error) {
	totalBytes := p.copiedBytes.Add(byteCount)
	release = sync.OnceFunc(func() { p.copiedBytes.Add(-byteCount) })
	if err := p.disk.CheckScratch(disk.Input, byteCount+(copySpaceDivisor-1)*totalBytes); err != nil {
		release()
		return nil, err
	}
	return release, nil
}

// computeOrder orders input for the cache of a provider, or else for that of a model server.
func computeOrder(input promptcache.Input, upstream *config.Upstream) (Order, error) {
	if upstream.UsesPromptCache() {
		grouping, err := promptcache.GroupRows(upstream, input, minCacheGroupRows)
		return newCacheOrder(grouping), err
	}
	keys := NewKeys(input.RowCount, input.Bytes)
	if err := input.ForEachRow(func(_ int, _ string, body []byte) { keys.Add(body) }); err != nil {
		return Order{}, err
	}
	return keys.ComputeOrder(), nil
}

// IsReordered reports whether the order differs from the input's, so that rows must be read through Read. It is false
// for a nil Plan.
func (p *Plan) IsReordered() bool { return p != nil && p.order.Rows != nil }

// Row returns the number of the row to send at position. Both count from 1. p may be nil.
func (p *Plan) Row(position int) int {
	if !p.IsReordered() {
		return position
	}
	return int(p.order.Rows[position-1])
}

// GetPrefixKey returns the key of the group at position, or 0 if there is none. p may be nil.
func (p *Plan) GetPrefixKey(position int) uint32 {
	if p == nil || position > len(p.order.PrefixKeys) {
		return 0
	}
	return p.order.PrefixKeys[position-1]
}

// Read returns the line of row, in buffer if it fits, and its offset in the input.
func (p *Plan) Read(row int, buffer []byte) (line []byte, offset int64, err error) {
	size := int(p.sizes[row-1])
	offset = p.offsets[row-1]
	line = slices.Grow(buffer[:0], size)[:size]
	_, err = p.input.ReadAt(line, offset)
	return line, offset, err
}

// Close deletes the copy of the input. It does nothing for a nil Plan.
func (p *Plan) Close() {
	if p != nil && p.input != nil {
		p.input.Close()
		p.releaseSpace()
	}
}
