package natsutil

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// A leader that is partitioned from its followers serves reads for 10 s, although they may
// elect another after 4 s. Its replies are therefore trusted only for readLeaseTTL after its
// last contact with a majority.
const (
	readLeaseTTL = 3500 * time.Millisecond
	// minReadLease is the remaining time below which a lease is renewed before a read.
	minReadLease = 1500 * time.Millisecond
)

// computeRemainingLease returns the time during which no other server can replace the leader
// that sent info. It returns 0 if a follower sent info, as happens during an election.
func computeRemainingLease(info *jetstream.StreamInfo) time.Duration {
	requiredPeerCount := info.Config.Replicas / 2 // besides the leader
	if requiredPeerCount == 0 {
		return readLeaseTTL
	}
	if info.Cluster == nil || info.Cluster.Leader == "" {
		return 0
	}
	var idleTimes []time.Duration
	for _, peer := range info.Cluster.Replicas {
		if peer.Active > 0 { // 0 means no contact so far
			idleTimes = append(idleTimes, peer.Active)
		}
	}
	slices.Sort(idleTimes)
	if len(idleTimes) < requiredPeerCount {
		return 0
	}
	return readLeaseTTL - idleTimes[requiredPeerCount-1]
}

// IsLeaderless reports whether info may be stale, because its sender may not be the leader.
func IsLeaderless(info *jetstream.StreamInfo) bool { return computeRemainingLease(info) <= 0 }

// readLease is the period in which a stream's leader is trusted. A reconnect invalidates it,
// because the connection may then reach another partition.
type readLease struct {
	expiresAt      time.Time
	reconnectCount uint64
}

// leaderReader serves the reads of one stream under a readLease.
type leaderReader struct {
	client       *Client
	streamName   string
	currentLease atomic.Pointer[readLease]
}

func (c *Client) newLeaderReader(stream jetstream.Stream) *leaderReader {
	return &leaderReader{client: c, streamName: stream.CachedInfo().Config.Name}
}

func (r *leaderReader) isLeaseValid(lease *readLease, minRemaining time.Duration) bool {
	return lease != nil && time.Until(lease.expiresAt) > minRemaining &&
		lease.reconnectCount == r.client.Conn.Stats().Reconnects
}

// readFromLeader retries read until it starts and completes within one read lease, so that the
// reply cannot come from a deposed leader.
func (r *leaderReader) readFromLeader[T any](ctx context.Context, read func(context.Context) (T, error)) (T, error) {
	if r.client.Replicas == 1 {
		return r.client.RetryTransient(ctx, read)
	}
	return r.client.RetryTransient(ctx, func(ctx context.Context) (zero T, _ error) {
		lease := r.currentLease.Load()
		if !r.isLeaseValid(lease, minReadLease) {
			lease = &readLease{expiresAt: time.Now(), reconnectCount: r.client.Conn.Stats().Reconnects}
			stream, err := r.client.JS.Stream(ctx, r.streamName)
			if err != nil {
				return zero, err
			}
			lease.expiresAt = lease.expiresAt.Add(computeRemainingLease(stream.CachedInfo()))
			r.currentLease.Store(lease)
		}
		reply, err := read(ctx)
		if !r.isLeaseValid(lease, 0) {
			return zero, errNoLeader
		}
		return reply, err
	})
}
