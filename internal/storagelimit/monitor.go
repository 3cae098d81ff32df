// Package storagelimit tells the disk guard how much of its storage limit an external JetStream has left, and keeps
// a reserve within that limit, since a JetStream that has reached it rejects cancels, deletes and leases too.
package storagelimit

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/syncutil"
)

const (
	pollInterval = time.Second
	pollTimeout  = 5 * time.Second
	// maxUnreadBytes is how much this process may send before the usage is read again.
	maxUnreadBytes = 2 << 20
)

// Monitor polls the storage of an external JetStream.
type Monitor struct {
	bus     *bus.Bus
	reader  usageReader
	reserve reserve
	latest  atomic.Pointer[reading]
	pollDue syncutil.Signal
}

// reading is a usage, and how much the connection had sent before it was requested.
type reading struct {
	usage     disk.StoreUsage
	sentBytes uint64
}

// NewMonitor reads the usage of b's JetStream once, and makes b.Disk check writes against it. Run must follow.
func NewMonitor(ctx context.Context, b *bus.Bus) *Monitor {
	m := &Monitor{bus: b, reader: usageReader{client: b.Client}, reserve: reserve{bus: b}, pollDue: syncutil.NewSignal()}
	m.latest.Store(&reading{})
	m.poll(ctx, true)
	b.Disk.UseExternalStore(m.getUsage)
	return m
}

// Run polls until ctx is done.
func (m *Monitor) Run(ctx context.Context) {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			m.poll(ctx, true)
		case <-m.pollDue:
			m.poll(ctx, false)
		case <-ctx.Done():
			return
		}
	}
}

// getUsage counts all that this process has sent since the last reading as stored, so that a fast upload cannot
// pass the limit between two polls.
func (m *Monitor) getUsage() disk.StoreUsage {
	latest := m.latest.Load()
	usage := latest.usage
	if usage.LimitBytes == 0 {
		return usage
	}
	unreadBytes := int64(m.bus.Conn.Stats().OutBytes - latest.sentBytes)
	if unreadBytes > max(maxUnreadBytes, (usage.LimitBytes-usage.UsedBytes)/16) {
		m.pollDue.Notify()
	}
	usage.UsedBytes += unreadBytes
	return usage
}

// poll keeps the last reading after an error, since the probes and the log report an outage of NATS already.
func (m *Monitor) poll(ctx context.Context, maintainsReserve bool) {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	sentBytes := m.bus.Conn.Stats().OutBytes
	usage, err := m.reader.readUsage(ctx)
	if err != nil {
		m.bus.Log.Debug("cannot read JetStream's storage usage", "error", err)
		return
	}
	if maintainsReserve {
		if err := m.reserve.maintain(ctx, usage); err != nil {
			m.bus.Log.Debug("cannot maintain the reserve of JetStream's storage", "error", err)
		}
	}
	usage.IsFull = m.reserve.isReleased()
	m.latest.Store(&reading{usage: usage, sentBytes: sentBytes})
}
