package fake

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// Stats are an upstream's totals so far.
type Stats struct {
	// Calls counts every call for a row that arrived, whatever its outcome, and Controls every control request.
	Calls, Controls int
	// Succeeded calls got 200, Rejected calls found every slot busy, and Aborted calls were cancelled by the client.
	Succeeded, Rejected, Aborted int
	// InFlight counts the open calls, queued ones included. PeakInFlight is its maximum.
	InFlight, PeakInFlight int
	// CacheHits counts the calls whose document was in the prefix cache.
	CacheHits int
	// QueueTime sums the time spent waiting for a slot, and ServiceTime the Delay of the calls that succeeded.
	QueueTime, ServiceTime time.Duration
}

type outcome struct {
	isSucceeded, isRejected, isAborted, isCached bool
	isDropped                                    bool // the connection closes with no response
	queueTime, serviceTime                       time.Duration
}

type callLog struct {
	mu         sync.Mutex
	stats      Stats
	countByRow map[string]int
	log        []Call
	countOnly  bool
}

// Stats returns the totals so far.
func (l *callLog) Stats() Stats {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.stats
}

// Calls returns the number of calls for row.
func (l *callLog) Calls(row string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.countByRow[row]
}

// CallsPerRow returns a copy of every row's count of calls.
func (l *callLog) CallsPerRow() map[string]int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.countByRow)
}

// Log returns the calls so far, in order of arrival.
func (l *callLog) Log() []Call {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.log)
}

func (l *callLog) recordStart(call Call) Call {
	row := strings.Clone(call.Row) // so that the map key does not retain the whole body
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stats.InFlight++
	l.stats.PeakInFlight = max(l.stats.PeakInFlight, l.stats.InFlight)
	call.Number = l.stats.Calls + 1
	if call.IsControl {
		l.stats.Controls++
		call.Attempt = l.stats.Controls
		return call
	}
	l.stats.Calls++
	call.Attempt = l.countByRow[row] + 1
	l.countByRow[row] = call.Attempt
	for _, other := range call.InputRows[:max(len(call.InputRows)-1, 0)] {
		l.countByRow[strings.Clone(other)]++
	}
	if !l.countOnly {
		l.log = append(l.log, call)
	}
	return call
}

func (l *callLog) recordEnd(call Call, o outcome) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stats.InFlight--
	l.stats.QueueTime += o.queueTime
	l.stats.ServiceTime += o.serviceTime
	switch {
	case call.IsControl:
	case o.isSucceeded:
		l.stats.Succeeded++
	case o.isRejected:
		l.stats.Rejected++
	case o.isAborted:
		l.stats.Aborted++
	}
	if o.isCached {
		l.stats.CacheHits++
	}
}
