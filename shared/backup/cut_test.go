package backup

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/internal/natsserver/filestore"
)

func TestCutFailsOnlyForMessageThatMayHaveBeenLive(t *testing.T) {
	t.Parallel()
	const start, lastSequence = 10, 14
	instant := time.Unix(12, 0) // a message's time in seconds is its sequence
	for _, c := range []struct {
		copied   []uint64
		expected uint64 // 0 for no cut
	}{
		{[]uint64{11, 12, 13, 14, 15}, 12},
		{[]uint64{11, 12, 13}, 12},
		{[]uint64{11, 12, 14}, 0},
		{[]uint64{12, 13, 14}, 0},
		{[]uint64{11, 12}, 0},
		{nil, 0},
	} {
		copier := &streamCopier{window: &window{start: start}}
		for _, sequence := range c.copied {
			message := filestore.StoredMessage{Sequence: sequence, Time: time.Unix(int64(sequence), 0)}
			copier.window.messages = append(copier.window.messages, message)
		}
		hasCut := copier.cutAt(instant, &jetstream.StreamInfo{State: jetstream.StreamState{LastSeq: lastSequence}})
		if hasCut != (c.expected > 0) || hasCut && copier.cutSequence != c.expected {
			t.Errorf("after %d: a cut is %t at %d, expected %d", c.copied, hasCut, copier.cutSequence, c.expected)
		}
	}
}

func TestOnlyMeasurableClockSkewIsCorrected(t *testing.T) {
	t.Parallel()
	now := time.Now()
	offsets := clockOffsets{}
	for server, lead := range map[string]time.Duration{"a": 0, "near": 300 * time.Microsecond, "far": -time.Minute} {
		offsets.addSample(server, now, now.Add(lead+90*time.Millisecond), now.Add(100*time.Millisecond))
		offsets.addSample(server, now, now.Add(lead+time.Millisecond), now.Add(2*time.Millisecond))
	}
	for server, expected := range map[string]time.Duration{"a": 0, "near": 0, "far": -time.Minute} {
		if converted, isKnown := offsets.convertTime(now, "a", server); !isKnown || converted.Sub(now) != expected {
			t.Errorf("%s leads by %s (known: %t), expected %s", server, converted.Sub(now), isKnown, expected)
		}
	}
	if _, isKnown := offsets.convertTime(now, "a", "new leader"); isKnown {
		t.Error("a server without a sample has a known clock")
	}
}
