package disk

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"time"

	"github.com/barge/barge/shared/syncutil"
)

const (
	maxBallastBytes = 8 << 20
	// The ballast is freed in steps, because the program that filled the disk may take whatever is free.
	ballastStepBytes      = 256 << 10
	ballastRefillInterval = time.Second
	// recordSpaceBytes lets NATS compact the block of a record that is replaced: it copies at most half of 4 MiB.
	recordSpaceBytes = 2<<20 + ballastStepBytes
)

// ballast is a file whose space is freed for records when another program has filled the disk.
type ballast struct {
	file      *os.File
	sizeBytes int64
	// releasedBytes were freed for records, so no other Use may take them.
	releasedBytes int64
}

// MaintainBallast keeps a ballast file in dir until ctx is done, so that cancels and deletes work with no free space.
// It refills the file whenever the disk has room for results.
func (g *Guard) MaintainBallast(ctx context.Context, dir string) error {
	file, err := os.CreateTemp(dir, ".barge-ballast-")
	if err != nil {
		return fmt.Errorf("create the disk's ballast file: %w", err)
	}
	// Unlinked, the file is in no copy of dir. On Windows that fails while it is open, and the next start removes it.
	_ = os.Remove(file.Name())
	defer file.Close()
	padding := make([]byte, ballastStepBytes)
	_, _ = rand.Read(padding) // a filesystem may compress zeros
	for ctx.Err() == nil {
		if !g.growBallast(file, padding) {
			_ = syncutil.Sleep(ctx, ballastRefillInterval) // the loop checks ctx
		}
	}
	return nil
}

// growBallast appends padding to file, and reports whether it did.
func (g *Guard) growBallast(file *os.File, padding []byte) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	b := &g.ballast
	b.file = file
	if b.sizeBytes+ballastStepBytes > min(g.reserveBytes/2, maxBallastBytes) {
		return false
	}
	g.refresh()
	if g.checkDirectory(Results, ballastStepBytes) != nil {
		return false
	}
	if _, err := file.WriteAt(padding, b.sizeBytes); err != nil {
		return false
	}
	b.sizeBytes += ballastStepBytes
	b.releasedBytes = max(b.releasedBytes-ballastStepBytes, 0)
	return true
}

// checkRecords frees as much of the ballast as a record needs. The caller holds g.mu.
func (g *Guard) checkRecords() error {
	b := &g.ballast
	for b.sizeBytes > 0 && g.checkDirectory(Records, recordSpaceBytes) != nil {
		if b.file.Truncate(b.sizeBytes-ballastStepBytes) != nil {
			break
		}
		b.sizeBytes -= ballastStepBytes
		b.releasedBytes += ballastStepBytes
		g.refresh()
	}
	return g.checkDirectory(Records, 0)
}
