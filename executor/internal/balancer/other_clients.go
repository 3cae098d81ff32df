package balancer

import "time"

const (
	// presenceTTL is how long a server counts as shared after another client's last request.
	presenceTTL = 5 * time.Minute
	// peakWindow is how long, at least, the highest count of their requests is remembered.
	peakWindow = 30 * time.Second
	// A sample is compared with the peers' peaks after peerReportDelay, when their heartbeats cover its time. Those
	// peaks reach back by peerPeakWindow.
	peerReportDelay = 2 * time.Second
	peerPeakWindow  = 4 * time.Second
	// abortLag is how long a server may still run a call that this executor has abandoned.
	abortLag = 2 * time.Second
)

// otherClients counts the requests at a server that no executor sent. The count is a lower bound.
type otherClients struct {
	count      int
	lastSeenAt time.Time

	peaks        [2]int // of the current peakWindow and the previous one
	peakEndsAt   time.Time
	pending      []excess // oldest first
	ignoredUntil time.Time

	// settledTaskID is the previous sample's LastTaskID, if all calls in flight were running then; otherwise 0.
	settledTaskID int64
}

// excess is how many requests a server had beyond this executor's.
type excess struct {
	at    time.Time
	count int
}

func (o *otherClients) arePresent(now time.Time) bool { return now.Sub(o.lastSeenAt) < presenceTTL }

func (o *otherClients) getPeak() int { return max(o.peaks[0], o.peaks[1]) }

func (o *otherClients) recordAbandonedCall(now time.Time) { o.ignoredUntil = now.Add(abortLag) }

func (o *otherClients) recordSample(s *sample) {
	now := s.receivedAt
	if now.After(o.peakEndsAt) {
		o.peaks = [2]int{0, o.peaks[0]}
		o.peakEndsAt = now.Add(peakWindow)
	}
	hasUnknownTask := o.detectUnknownTask(s)
	if now.Before(o.ignoredUntil) {
		return
	}
	count := s.countRequests() - s.history.sumSince(s.requestedAt.Add(-s.Lag)).peakInFlight
	if s.peers.Count == 0 {
		o.pending = nil
		o.recordCount(count, now)
		if hasUnknownTask {
			o.lastSeenAt = now
		}
		return
	}
	o.pending = append(o.pending, excess{at: now, count: count})
	for ; now.Sub(o.pending[0].at) >= peerReportDelay; o.pending = o.pending[1:] {
		if now.Sub(o.pending[0].at)+s.Lag < peerPeakWindow {
			o.recordCount(o.pending[0].count-s.peers.PeakInFlight, now)
		}
	}
}

// detectUnknownTask reports whether a slot has started a request since the previous sample, although this executor
// had none waiting and sent none. That reveals a request that was too short to appear in a sample.
func (o *otherClients) detectUnknownTask(s *sample) bool {
	recent := s.history.sumSince(s.requestedAt.Add(-s.interval - transitTime))
	isUnknown := o.settledTaskID > 0 && s.LastTaskID > o.settledTaskID && recent.startCount == 0
	o.settledTaskID = 0
	if s.Running >= s.history.inFlight {
		o.settledTaskID = s.LastTaskID
	}
	return isUnknown
}

func (o *otherClients) recordCount(count int, now time.Time) {
	o.count = max(count, 0)
	o.peaks[0] = max(o.peaks[0], o.count)
	if o.count > 0 {
		o.lastSeenAt = now
	}
}
