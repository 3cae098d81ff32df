// Package disk rejects writes when free space is low, because a full disk shuts JetStream down, and a JetStream
// at its storage limit rejects cancels, deletes and leases too.
package disk

import (
	"errors"
	"fmt"
	"sync"
	"time"

	gopsutil "github.com/shirou/gopsutil/v4/disk"
)

// ErrFull is wrapped by every error of a Guard's checks.
var ErrFull = errors.New("the disk is full")

// Use is the purpose of a write. As the disk fills, new input is rejected first and then new calls. Both leave
// the pending bytes free, so that every running batch can write its files.
type Use int

// Each Use is the divisor of the reserve that must remain free for it.
const (
	Input   Use = 1
	Calls   Use = 2
	Results Use = 16
	Records Use = 1 << 10 // a delete, which frees space, writes records
)

const (
	maxReserveBytes = 1 << 30
	usageTTL        = 10 * time.Millisecond
)

// Guard monitors the free space of the data directory and, if JetStream is external, of JetStream's storage.
type Guard struct {
	dir          string
	reserveBytes int64

	mu              sync.Mutex
	freeBytes       int64
	readAt          time.Time
	getPendingBytes func() int64
	getStoreUsage   func() StoreUsage // nil if JetStream writes to dir
	ballast         ballast
}

// NewGuard returns a Guard of dir that reserves reserve bytes. 0 means a tenth of the disk, up
// to 1 GiB.
func NewGuard(dir string, reserve int64) (*Guard, error) {
	usage, err := gopsutil.Usage(dir)
	if err != nil {
		return nil, fmt.Errorf("read the free space of %s: %w", dir, err)
	}
	if reserve == 0 {
		reserve = min(int64(usage.Total/10), maxReserveBytes)
	}
	return &Guard{dir: dir, reserveBytes: reserve, getPendingBytes: func() int64 { return 0 }}, nil
}

// CountPending makes g count the bytes that admitted batches will still write to JetStream.
func (g *Guard) CountPending(getPendingBytes func() int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.getPendingBytes = getPendingBytes
}

// UseExternalStore makes g check writes to JetStream against getUsage, not against its directory.
func (g *Guard) UseExternalStore(getUsage func() StoreUsage) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.getStoreUsage = getUsage
}

// Status is what a Guard knows at one moment.
type Status struct {
	FreeBytes    int64      // in the data directory
	PendingBytes int64      // see Guard.CountPending
	Store        StoreUsage // zero unless JetStream is external
}

// GetStatus returns the current Status.
func (g *Guard) GetStatus() Status {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.refreshIfStale()
	status := Status{FreeBytes: g.freeBytes, PendingBytes: g.getPendingBytes()}
	if g.getStoreUsage != nil {
		status.Store = g.getStoreUsage()
	}
	return status
}

// Free returns the free bytes of the data directory.
func (g *Guard) Free() int64 { return g.GetStatus().FreeBytes }

// Check is CheckSpace for a write that is small beside the reserve.
func (g *Guard) Check(use Use) error { return g.CheckSpace(use, 0) }

// CheckSpace returns an error unless JetStream can store byteCount more bytes for use. Input and calls also need
// scratch space. It is cheap enough to call for every row.
func (g *Guard) CheckSpace(use Use, byteCount int64) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.refreshIfStale()
	switch {
	case g.getStoreUsage == nil && use == Records:
		return g.checkRecords()
	case g.getStoreUsage == nil:
		return g.checkDirectory(use, byteCount)
	case use == Records: // JetStream rejects a record without harm
		return nil
	}
	if err := g.getStoreUsage().check(use, byteCount, g.getPendingBytes()); err != nil || use > Calls {
		return err
	}
	return g.checkDirectory(use, 0)
}

// CheckScratch returns an error unless byteCount more bytes fit in the data directory for use.
func (g *Guard) CheckScratch(use Use, byteCount int64) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.refreshIfStale()
	return g.checkDirectory(use, byteCount)
}

// The caller of each method below holds g.mu.

func (g *Guard) refreshIfStale() {
	if time.Since(g.readAt) > usageTTL {
		g.refresh()
	}
}

func (g *Guard) refresh() {
	if usage, err := gopsutil.Usage(g.dir); err == nil {
		g.freeBytes = int64(usage.Free)
	}
	g.readAt = time.Now()
}

func (g *Guard) checkDirectory(use Use, byteCount int64) error {
	directory := volume{
		freeBytes: g.freeBytes, reserveBytes: g.reserveBytes, reserveName: "limits.min_free_disk",
	}
	if g.getStoreUsage == nil {
		directory.pendingBytes = g.getPendingBytes()
	}
	if use != Records {
		byteCount += g.ballast.releasedBytes
	}
	return directory.check(use, byteCount)
}
