package natsapi

import (
	"sync"
)

const (
	maxInflightBytes = 128 << 20
	// requestOverheadBytes is added to the size of each request, which limits small ones to about 2,000.
	requestOverheadBytes = 64 << 10
)

// inflightLimiter limits the bytes of each workspace's requests in progress. Unlike over HTTP,
// a sender need not wait for one reply before it sends the next request.
type inflightLimiter struct {
	mu               sync.Mutex
	bytesByWorkspace map[string]int
}

func (l *inflightLimiter) tryAcquire(workspace string, size int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.bytesByWorkspace == nil {
		l.bytesByWorkspace = map[string]int{}
	}
	if l.bytesByWorkspace[workspace] >= maxInflightBytes {
		return false
	}
	l.bytesByWorkspace[workspace] += size + requestOverheadBytes
	return true
}

func (l *inflightLimiter) release(workspace string, size int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.bytesByWorkspace[workspace] -= size + requestOverheadBytes
}
