package health

import (
	"net/http"
	"time"

	"github.com/barge/barge/executor/internal/upstream"
)

// EndSharedCall is EndCall for a call with several rows. histories[0] is the one that StartCall got.
//
// A failure costs none of the rows an attempt, since any one of them or their number may be its cause, and their later
// success does not show that such failures pass. It is still evidence of an outage, and of a crash that one of the rows
// has caused.
func (m *Monitor) EndSharedCall(call *Call, histories []*RowHistory, outcome *upstream.Outcome, now time.Time) Load {
	defer call.end(outcome, now)
	switch {
	case outcome.Kind == upstream.Aborted:
		return LoadUnknown
	case outcome.Kind == upstream.Succeeded:
		m.recordSuccess(call, histories[0], outcome, now)
		for _, r := range histories[1:] {
			r.recordResponse(outcome.Kind, now)
		}
		return LoadAccepted
	case isAboutContent(outcome):
		call.target.recordResponse(now)
		for _, r := range histories {
			r.RecordSharedContentFailure(now)
		}
		return LoadUnknown
	}
	f := newFailure(call, outcome, m.callCount, now)
	f.isShared = true
	f.isAlone = false
	for _, r := range histories {
		r.attributeFailure(now)
		r.addFailure(new(*f))
	}
	return m.recordFailure(call, f, outcome, false)
}

// RecordSharedContentFailure records that a call with several rows has failed for the row, through no fault of the
// server. That is no attempt.
func (r *RowHistory) RecordSharedContentFailure(now time.Time) {
	r.attributeFailure(now)
	r.hasCall = true
}

// isAboutContent reports whether a failure says nothing against the server, unless single rows get it too.
func isAboutContent(outcome *upstream.Outcome) bool {
	status := outcome.Response.Status
	return outcome.Kind == upstream.Unsent || outcome.Kind == upstream.Unusable ||
		outcome.Kind == upstream.InvalidOutput ||
		status == http.StatusOK ||
		getSignature(outcome).blamesRequest()
}
