package backup

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const clockSampleCount = 4 // for each stream

// clockOffsets holds, for each server, the range in which its clock's lead over the local clock lies. A message has
// the time of its stream's leader, so a cut across servers must correct for their clocks.
type clockOffsets map[string]offsetRange

type offsetRange struct{ lower, upper time.Duration }

func getLeader(info *jetstream.StreamInfo) string {
	if info.Cluster == nil {
		return ""
	}
	return info.Cluster.Leader
}

func (f cutFinder) measureClockOffsets(ctx context.Context) (clockOffsets, error) {
	offsets := clockOffsets{}
	for sample := 0; sample == 0 || sample < clockSampleCount && len(offsets) > 1; sample++ {
		for _, copier := range f.copiers {
			sentAt := time.Now()
			info, err := copier.readInfo(ctx)
			if err != nil {
				return nil, fmt.Errorf("copy %s: %w", copier.getName(), err)
			}
			offsets.addSample(getLeader(info), sentAt, info.TimeStamp, time.Now())
		}
	}
	return offsets, nil
}

// addSample narrows the range of a server that read its clock as serverTime between sentAt and receivedAt.
func (o clockOffsets) addSample(server string, sentAt, serverTime, receivedAt time.Time) {
	sample := offsetRange{lower: serverTime.Sub(receivedAt), upper: serverTime.Sub(sentAt)}
	if previous, exists := o[server]; exists {
		sample = offsetRange{lower: max(previous.lower, sample.lower), upper: min(previous.upper, sample.upper)}
	}
	o[server] = sample
}

// convertTime converts instant from the clock of the server source to that of target. Clocks that the samples cannot
// tell apart count as equal, since time synchronization is more precise than a round trip.
func (o clockOffsets) convertTime(instant time.Time, source, target string) (_ time.Time, isKnown bool) {
	sourceRange, hasSource := o[source]
	targetRange, hasTarget := o[target]
	lower := targetRange.lower - sourceRange.upper
	upper := targetRange.upper - sourceRange.lower
	if lower > 0 || upper < 0 {
		instant = instant.Add((lower + upper) / 2)
	}
	return instant, hasSource && hasTarget
}
