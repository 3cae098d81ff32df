package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/natsutil"
	"github.com/barge/barge/shared/syncutil"
)

const followRetryDelay = time.Second

// Catalog mirrors the batch and file records in memory. It receives every write from NATS,
// including this process's own, so it may lag: call Sync before concluding that a record is
// absent. It stores active batches whole, and every batch as a BatchEntry.
type Catalog struct {
	bus     *bus.Bus
	changed syncutil.Broadcast

	mu       sync.RWMutex
	revision uint64
	gapCount int // revision gaps, caused by writes that were replaced before they were read
	active   map[string]*batch.Record
	batches  packedIndex[BatchEntry]
	files    packedIndex[batch.File]
	archives map[string]archive // by id, without Ranges
	// obsoleteIDs has the batches that an archive has replaced, and whose records are still stored.
	obsoleteIDs map[string]bool
	subscribers map[*Subscription]struct{}

	// These are derived from batches, files and archives.
	tombstoneIDs            map[string]bool
	fileExpiries            map[string]int64 // in Unix milliseconds, by id
	blobRefCounts           map[uint64]int   // by the hash of a blob's id; a collision only retains a blob
	spendByWorkspace        map[string]spendSums
	costByPeriod            map[spendPeriod]batch.Money
	usageByWorkspace        map[string]WorkspaceUsage
	outputBytes, indexBytes int64 // of the active batches; see batch.ResultStorage
}

func newCatalog(b *bus.Bus) *Catalog {
	symbols := &symbolTable{indexes: map[string]int{}}
	return &Catalog{
		bus:              b,
		active:           map[string]*batch.Record{},
		batches:          packedIndex[BatchEntry]{code: codeBatchEntry, symbols: symbols},
		files:            packedIndex[batch.File]{code: codeFile, symbols: symbols},
		archives:         map[string]archive{},
		obsoleteIDs:      map[string]bool{},
		subscribers:      map[*Subscription]struct{}{},
		tombstoneIDs:     map[string]bool{},
		fileExpiries:     map[string]int64{},
		blobRefCounts:    map[uint64]int{},
		spendByWorkspace: map[string]spendSums{},
		costByPeriod:     map[spendPeriod]batch.Money{},
		usageByWorkspace: map[string]WorkspaceUsage{},
	}
}

func openCatalog(ctx context.Context, b *bus.Bus, batches Table[batch.Record], dataDir string) (*Catalog, error) {
	streamInfo, err := b.StreamInfo(ctx, b.RecordStream)
	if err != nil {
		return nil, err
	}
	checkpoint := newCheckpoint(dataDir, streamInfo)
	var c *Catalog
	if b.Embedded {
		c, err = checkpoint.load(ctx, b, batches, streamInfo)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			b.Log.Info("discarding the catalog checkpoint and reading all records", "error", err)
			// Later writes could advance the stream past its revision, and make it look valid.
			if err := os.Remove(checkpoint.path); err != nil {
				return nil, err
			}
		}
	}
	if c == nil {
		c = newCatalog(b)
		if _, err := c.catchUp(ctx, streamInfo); err != nil {
			return nil, fmt.Errorf("load the records: %w", err)
		}
	}
	go c.followRecords(ctx)
	if b.Embedded {
		go checkpoint.runSaveLoop(ctx, c)
	}
	return c, nil
}

// catchUp applies the stored writes after the catalog's revision, and returns how many were delete markers.
func (c *Catalog) catchUp(ctx context.Context, streamInfo *jetstream.StreamInfo) (markerCount int, err error) {
	err = c.bus.Records.ReadAfter(ctx, ">", c.revision, func(entry natsutil.Entry) error {
		if len(entry.Value) == 0 {
			markerCount++
		}
		return c.handleEntry(entry)
	})
	c.revision = max(c.revision, streamInfo.State.LastSeq) // the last write may be an expired delete marker
	return markerCount, err
}

func (c *Catalog) followRecords(ctx context.Context) {
	for {
		err := c.bus.Records.Follow(ctx, ">", c.Revision(), c.handleEntry)
		if syncutil.Sleep(ctx, followRetryDelay) != nil {
			return
		}
		c.bus.Log.Warn("the consumer of BARGE_RECORDS failed; retrying", "error", err)
	}
}

func (c *Catalog) handleEntry(entry natsutil.Entry) error {
	c.applyEntry(entry)
	c.changed.Notify()
	return nil
}
