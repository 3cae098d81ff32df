package upstream

import (
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/executor/internal/upstream/stream"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/protocol/endpoint"
)

const (
	// maxPlainTokens is the largest max_tokens that Anthropic's SDKs send without streaming.
	maxPlainTokens = 21_333
	// minCutAge is just below the shortest read timeout that a proxy is likely to have.
	minCutAge = 900 * time.Millisecond
	// maxRecentCuts is small, so that failures at random ages rarely match one.
	maxRecentCuts = 4
	// maxFailedTrials bounds the bad rows that are sent in every form, though their error names no stream.
	maxFailedTrials = 4
	// lowerFormDuration is short, because one row may have been rejected for its own parameters.
	lowerFormDuration = time.Minute
	// maxStreamStates bounds memory, since a wildcard route lets callers choose any model name.
	maxStreamStates = 1024
)

// streamPolicy learns which form of request each model needs. It is safe for concurrent use.
type streamPolicy struct {
	mode      config.StreamMode
	minCutAge time.Duration

	mu     sync.Mutex
	states map[streamKey]streamState
}

type streamKey struct{ endpoint, model string }

type streamState struct {
	isStreaming bool          // plain requests are cut or rejected
	cutAge      time.Duration // at which they are cut
	recentCuts  []cut         // the earliest of each age
	hasSeenCut  bool

	acceptedForm     stream.Form // the highest that the server has accepted
	failedTrialCount int
	lowerForm        stream.Form // the highest that the server accepts, until lowerFormUntil
	lowerFormUntil   time.Time
}

// cut is a plain request that failed in the way that a proxy's read timeout ends one.
type cut struct {
	age     time.Duration
	endedAt time.Time
}

func (p *streamPolicy) getState(call *preparedCall) streamState {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.states[streamKey{call.endpoint, call.row.UpstreamModel}]
}

func (p *streamPolicy) update(call *preparedCall, change func(*streamState)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	key := streamKey{call.endpoint, call.row.UpstreamModel}
	state, found := p.states[key]
	if !found && (p.states == nil || len(p.states) >= maxStreamStates) {
		p.states = map[streamKey]streamState{}
	}
	change(&state)
	p.states[key] = state
}

// selectForm returns the form in which call is sent first.
func (p *streamPolicy) selectForm(call *preparedCall) stream.Form {
	if p.mode == config.StreamNever {
		return stream.Plain
	}
	state := p.getState(call)
	if p.mode == config.StreamAlways || state.isStreaming ||
		call.endpoint == endpoint.Messages && gjson.GetBytes(call.body, "max_tokens").Int() > maxPlainTokens {
		return state.getHighestForm(call)
	}
	return stream.Plain
}

// getAutoForm returns the form to which a plain call may change, or Plain if there is none.
func (p *streamPolicy) getAutoForm(call *preparedCall) stream.Form {
	if p.mode != config.StreamAuto {
		return stream.Plain
	}
	state := p.getState(call)
	return state.getHighestForm(call)
}

func (s *streamState) getHighestForm(call *preparedCall) stream.Form {
	switch {
	case gjson.GetBytes(call.body, "audio").IsObject(): // streamed audio has another encoding
		return stream.Plain
	case time.Now().Before(s.lowerFormUntil):
		return s.lowerForm
	default:
		return stream.GetFullForm(call.endpoint)
	}
}

// allowsTrial reports whether a call that was rejected in form may be sent in a lower one, though its
// error names no stream.
func (p *streamPolicy) allowsTrial(call *preparedCall, form stream.Form) bool {
	state := p.getState(call)
	return state.acceptedForm < form && state.failedTrialCount < maxFailedTrials
}

// recordAccepted records that the server accepted call in form. isLowered is true if it had rejected a higher one.
func (p *streamPolicy) recordAccepted(call *preparedCall, form stream.Form, isLowered bool) {
	p.update(call, func(state *streamState) {
		if isLowered && state.acceptedForm <= form { // otherwise the cause was this row
			state.lowerForm = form
			state.lowerFormUntil = time.Now().Add(lowerFormDuration)
		}
		state.acceptedForm = max(state.acceptedForm, form)
	})
}

// recordPlain records the exchange of a plain request, and reports whether it is to be sent again as a stream.
func (p *streamPolicy) recordPlain(call *preparedCall, e *exchange) (shouldResend bool) {
	if e.duration < p.minCutAge {
		return false
	}
	latest := cut{age: e.duration, endedAt: e.startedAt.Add(e.duration)}
	p.update(call, func(state *streamState) {
		if e.mayBeCut(p.minCutAge) {
			shouldResend = state.addCut(latest, slices.Contains(timeoutStatuses, e.status))
		} else if e.isAccepted() { // no proxy cuts calls at an age that this one passed
			isPassed := func(c cut) bool { return c.age+c.getTolerance() < latest.age }
			state.recentCuts = slices.DeleteFunc(state.recentCuts, isPassed)
		}
	})
	return shouldResend
}

// addCut starts streaming once two cuts have the same age. A crash also ends calls of the same age, if they began
// together, so the two must have ended apart unless isTimeout says that the status names a timeout.
func (s *streamState) addCut(latest cut, isTimeout bool) (shouldResend bool) {
	tolerance := latest.getTolerance()
	if s.isStreaming { // the request began before the change
		return latest.age >= s.cutAge-tolerance
	}
	isFirst := !s.hasSeenCut
	s.hasSeenCut = true
	index := slices.IndexFunc(s.recentCuts, func(c cut) bool { return (latest.age - c.age).Abs() <= tolerance })
	if index < 0 {
		s.recentCuts = append(s.recentCuts[max(len(s.recentCuts)-maxRecentCuts+1, 0):], latest)
		return isTimeout && isFirst // on less evidence, so that the first timeout costs its row no attempt
	}
	s.isStreaming = isTimeout || latest.endedAt.Sub(s.recentCuts[index].endedAt) > latest.age/2
	s.cutAge = latest.age
	return s.isStreaming
}

// getTolerance returns how far the ages of cuts by one timeout differ.
func (c cut) getTolerance() time.Duration { return min(c.age/10, time.Second) }

var timeoutStatuses = []int{http.StatusRequestTimeout, http.StatusGatewayTimeout, 524} // 524 is Cloudflare's

// mayBeCut reports whether a proxy may have ended the request because it was silent for too long.
func (e *exchange) mayBeCut(minAge time.Duration) bool {
	switch {
	case e.duration < minAge:
		return false
	case e.status == 0:
		return e.outcome.Kind == ConnectionLost
	case e.status == http.StatusInternalServerError, e.status == http.StatusServiceUnavailable,
		e.status == protocol.StatusOverloaded:
		return !protocol.IsJSON(e.body) // a model server's own errors are JSON
	default:
		return e.status >= 500 || e.status == http.StatusRequestTimeout || e.status >= 400 && http.StatusText(e.status) == ""
	}
}
