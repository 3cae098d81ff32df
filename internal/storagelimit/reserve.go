package storagelimit

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/disk"
)

const (
	reserveSubjectPrefix = bus.SubjectPrefix + "reserve."
	// The reserve exceeds the one message by which a server passes its limit.
	paddingCount = 4
	paddingBytes = 512 << 10
	reserveBytes = paddingCount * paddingBytes

	minFreeBytes = 256 << 10
	// refillInterval is how often an unknown limit is tested again while the usage has not fallen.
	refillInterval = time.Minute
)

// reserve is a stream of padding, which is purged for records and leases when JetStream reaches its limit. Until a
// process refills it, all processes take JetStream to be full, even if they cannot read the limit.
type reserve struct {
	bus    *bus.Bus
	stream jetstream.Stream // nil until it exists

	wasFilled          bool      // at some time since this process started
	releasedAt         time.Time // when this process found the stream purged; zero while it is filled
	usedBytesAtRelease int64
}

func (r *reserve) isReleased() bool { return !r.releasedAt.IsZero() }

// maintain purges or refills the stream, as usage requires.
func (r *reserve) maintain(ctx context.Context, usage disk.StoreUsage) (err error) {
	if r.stream == nil {
		r.stream, err = r.bus.EnsureStream(ctx, jetstream.StreamConfig{
			Name: bus.ReserveStreamName, Subjects: []string{reserveSubjectPrefix + "*"}, MaxMsgsPerSubject: 1,
		})
		if err != nil {
			return err
		}
	}
	info, err := r.bus.StreamInfo(ctx, r.stream)
	if err != nil {
		return err
	}
	isLimitKnown := usage.LimitBytes > 0
	isFilled := info.State.Bytes >= reserveBytes
	switch {
	case isFilled && isLimitKnown && getFreeBytes(usage) < minFreeBytes:
		return r.release(ctx, usage.UsedBytes-reserveBytes)
	case isFilled: // another account may have filled the server, which only a write shows
		return r.write(ctx, usage.UsedBytes-reserveBytes, 0, "canary")
	case isLimitKnown && getFreeBytes(usage) < 2*reserveBytes:
	case !r.wasFilled && !r.isReleased(), r.isReleased() && r.mayHaveSpace(usage):
		var names []string
		for index := range paddingCount {
			names = append(names, strconv.Itoa(index))
		}
		return r.write(ctx, usage.UsedBytes, paddingBytes, names...)
	}
	r.markReleased(usage.UsedBytes)
	return nil
}

func (r *reserve) mayHaveSpace(usage disk.StoreUsage) bool {
	return usage.UsedBytes < r.usedBytesAtRelease-reserveBytes || time.Since(r.releasedAt) > refillInterval
}

// write stores byteCount bytes under each of names, and releases the reserve if JetStream has no space for that.
func (r *reserve) write(ctx context.Context, usedBytes int64, byteCount int, names ...string) error {
	for _, name := range names {
		_, err := r.bus.JS.PublishMsg(ctx, &nats.Msg{Subject: reserveSubjectPrefix + name, Data: make([]byte, byteCount)})
		if err != nil && api.AsError(err).Status == http.StatusInsufficientStorage {
			return r.release(ctx, usedBytes)
		} else if err != nil {
			return fmt.Errorf("write to %s: %w", bus.ReserveStreamName, err)
		}
	}
	if r.isReleased() {
		r.bus.Log.Info("JetStream has storage again")
	}
	r.releasedAt = time.Time{}
	r.wasFilled = true
	return nil
}

// release purges the stream, after which usedBytes remain.
func (r *reserve) release(ctx context.Context, usedBytes int64) error {
	r.markReleased(usedBytes)
	r.releasedAt = time.Now()
	r.usedBytesAtRelease = usedBytes
	return r.stream.Purge(ctx)
}

func (r *reserve) markReleased(usedBytes int64) {
	if !r.isReleased() {
		r.bus.Log.Error("JetStream has reached its storage limit; delete files or batches, or raise max_file_store " +
			"or the account's max_file")
		r.releasedAt = time.Now()
		r.usedBytesAtRelease = usedBytes
	}
}
