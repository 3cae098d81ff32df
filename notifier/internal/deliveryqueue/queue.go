// Package deliveryqueue is a delay queue of webhook attempts. Its concurrency limits ensure
// that an unresponsive receiver delays only its own deliveries.
package deliveryqueue

import (
	"context"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/barge/barge/shared/syncutil"
)

// The limits on concurrent attempts. Those of a host and an owner apply when each batch has
// its own path or host.
const (
	maxAttemptsPerReceiver = 16
	maxAttemptsPerHost     = 64
	maxAttemptsPerOwner    = 512
)

// After throttleThreshold consecutive failures of a receiver, each failed attempt holds its
// slot for throttleDelay. That bounds the request rate to a receiver that fails immediately,
// without slowing one that fails intermittently.
const (
	throttleThreshold = 1000
	throttleDelay     = 200 * time.Millisecond
)

// Job is the next attempt of one delivery.
type Job struct {
	Owner   string // the workspace, or empty for the operator's URLs
	URL     *url.URL
	BatchID string // the jobs of one batch and receiver run sequentially
	DueAt   time.Time
	Attempt func() Outcome
}

// Outcome is the result of an attempt.
type Outcome struct {
	IsFailure bool
	// RetryAfter is the time for which no attempt for the same receiver may start.
	RetryAfter time.Duration
}

// receiverKey identifies a receiver. It omits the URL's query, in which callers often put the
// batch id.
type receiverKey struct{ owner, host, path string }

// receiverQueue holds the due jobs of one receiver.
type receiverQueue struct {
	waitingBatchIDs []string         // those with jobs and no worker, oldest first
	jobs            map[string][]Job // by batch
	workerCount     int
	pausedUntil     time.Time // the end of the latest Outcome.RetryAfter

	consecutiveFailures atomic.Int64
}

// recordOutcome counts an attempt, and reports whether the receiver must be throttled.
func (queue *receiverQueue) recordOutcome(failed bool) (isThrottled bool) {
	if !failed {
		queue.consecutiveFailures.Store(0)
	}
	return failed && queue.consecutiveFailures.Add(1) > throttleThreshold
}

// Queue runs jobs at their DueAt. A waiting job uses a timer and no goroutine.
type Queue struct {
	ctx        context.Context
	semaphores keyedSemaphore
	workers    sync.WaitGroup

	mu     sync.Mutex
	timers map[string]*time.Timer
	queues map[receiverKey]*receiverQueue
}

// New returns a Queue that starts jobs until ctx is done.
func New(ctx context.Context) *Queue {
	return &Queue{
		ctx:        ctx,
		semaphores: keyedSemaphore{byKey: map[receiverKey]*semaphore{}},
		timers:     map[string]*time.Timer{},
		queues:     map[receiverKey]*receiverQueue{},
	}
}

// Add schedules job. It replaces the job with the same key, unless that is already due.
func (q *Queue) Add(key string, job Job) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if timer := q.timers[key]; timer != nil {
		timer.Stop()
		delete(q.timers, key)
	}
	delay := time.Until(job.DueAt)
	if delay <= 0 {
		q.enqueue(job)
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(delay, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		if q.timers[key] == timer {
			delete(q.timers, key)
			q.enqueue(job)
		}
	})
	q.timers[key] = timer
}

// Wait stops the timers and waits for the running jobs. Call it after ctx is done.
func (q *Queue) Wait() {
	q.mu.Lock()
	for _, timer := range q.timers {
		timer.Stop()
	}
	q.mu.Unlock()
	q.workers.Wait()
}

func (q *Queue) enqueue(job Job) {
	if q.ctx.Err() != nil {
		return
	}
	receiver := receiverKey{owner: job.Owner, host: job.URL.Host, path: job.URL.Path}
	queue := q.queues[receiver]
	if queue == nil {
		queue = &receiverQueue{jobs: map[string][]Job{}}
		q.queues[receiver] = queue
	}
	earlier, isQueued := queue.jobs[job.BatchID]
	queue.jobs[job.BatchID] = append(earlier, job)
	if isQueued {
		return
	}
	queue.waitingBatchIDs = append(queue.waitingBatchIDs, job.BatchID)
	if queue.workerCount < maxAttemptsPerReceiver {
		queue.workerCount++
		q.workers.Go(func() { q.runWorker(receiver, queue) })
	}
}

func (q *Queue) runWorker(receiver receiverKey, queue *receiverQueue) {
	for batchID := ""; ; {
		q.waitWhilePaused(queue)
		job, ok := q.takeNextJob(receiver, queue, batchID)
		if !ok {
			return
		}
		batchID = job.BatchID
		q.runAttempt(receiver, queue, job)
	}
}

// runAttempt runs job within the concurrency limits of its host and owner.
func (q *Queue) runAttempt(receiver receiverKey, queue *receiverQueue, job Job) {
	releaseHost := q.semaphores.acquire(receiverKey{owner: receiver.owner, host: receiver.host}, maxAttemptsPerHost)
	defer releaseHost()
	releaseOwner := q.semaphores.acquire(receiverKey{owner: receiver.owner}, maxAttemptsPerOwner)
	defer releaseOwner()
	if q.ctx.Err() != nil {
		return
	}
	outcome := job.Attempt()
	q.mu.Lock()
	if retryAt := time.Now().Add(outcome.RetryAfter); retryAt.After(queue.pausedUntil) {
		queue.pausedUntil = retryAt
	}
	q.mu.Unlock()
	if queue.recordOutcome(outcome.IsFailure) {
		_ = syncutil.Sleep(q.ctx, throttleDelay)
	}
}

// waitWhilePaused returns once the receiver's pause has ended, or ctx is done. A waiting worker also keeps the
// receiver's queue registered, so that the pause applies to jobs that are added meanwhile.
func (q *Queue) waitWhilePaused(queue *receiverQueue) {
	for {
		q.mu.Lock()
		delay := time.Until(queue.pausedUntil)
		q.mu.Unlock()
		if delay <= 0 || syncutil.Sleep(q.ctx, delay) != nil {
			return
		}
	}
}

// takeNextJob returns the next job of batchID, or else of the oldest waiting batch. If there
// is none, it deregisters the worker, which must return.
func (q *Queue) takeNextJob(receiver receiverKey, queue *receiverQueue, batchID string) (job Job, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(queue.jobs[batchID]) == 0 {
		delete(queue.jobs, batchID)
		if len(queue.waitingBatchIDs) == 0 {
			queue.workerCount--
			if queue.workerCount == 0 {
				delete(q.queues, receiver)
			}
			return Job{}, false
		}
		batchID = queue.waitingBatchIDs[0]
		queue.waitingBatchIDs = queue.waitingBatchIDs[1:]
	}
	job = queue.jobs[batchID][0]
	queue.jobs[batchID] = queue.jobs[batchID][1:]
	return job, true
}
