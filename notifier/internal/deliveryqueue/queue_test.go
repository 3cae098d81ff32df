package deliveryqueue

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/barge/barge/shared/syncutil"
)

func runWithQueue(t *testing.T, test func(t *testing.T, c *Queue)) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		c := New(ctx)
		test(t, c)
		cancel()
		c.Wait()
		if len(c.queues)+len(c.semaphores.byKey) > 0 {
			t.Errorf("%d receiver queues and %d semaphores remain", len(c.queues), len(c.semaphores.byKey))
		}
	})
}

func newJob(owner, target, batchID string, attempt func() bool) Job {
	parsed, _ := url.Parse(target)
	return Job{
		Owner:   owner,
		URL:     parsed,
		BatchID: batchID,
		Attempt: func() Outcome { return Outcome{IsFailure: attempt()} },
	}
}

func TestHungReceiverDoesNotDelayOthers(t *testing.T) {
	for _, c := range []struct {
		hungURL, otherOwner, otherURL string
		expectedCount                 int64
	}{
		{hungURL: "http://a/dead?b=%d", otherOwner: "w", otherURL: "http://a/alive", expectedCount: maxAttemptsPerReceiver},
		{hungURL: "http://a/dead/%d", otherOwner: "w", otherURL: "http://b/alive", expectedCount: maxAttemptsPerHost},
		{hungURL: "http://a/dead/%d", otherOwner: "v", otherURL: "http://a/dead/1", expectedCount: maxAttemptsPerHost},
		{hungURL: "http://a%d/dead", otherOwner: "v", otherURL: "http://b/alive", expectedCount: maxAttemptsPerOwner},
	} {
		runWithQueue(t, func(t *testing.T, queue *Queue) {
			var startedCount, delivered atomic.Int64
			for i := range 2000 {
				queue.Add(fmt.Sprint(i), newJob("w", fmt.Sprintf(c.hungURL, i), fmt.Sprint(i), func() bool {
					startedCount.Add(1)
					return syncutil.Sleep(queue.ctx, time.Minute) == nil
				}))
			}
			synctest.Wait()
			queue.Add("other", newJob(c.otherOwner, c.otherURL, "0", func() bool { delivered.Add(1); return false }))
			synctest.Wait()
			if startedCount.Load() != c.expectedCount || delivered.Load() != 1 {
				t.Errorf(
					"%s: %d hung attempts, expected %d; %d delivered to %s",
					c.hungURL,
					startedCount.Load(),
					c.expectedCount,
					delivered.Load(),
					c.otherURL,
				)
			}
		})
	}
}

// addBacklog adds jobs whose attempts block until all are queued.
func addBacklog(c *Queue, jobs int, attempt func() bool) {
	added := make(chan struct{})
	defer close(added)
	for i := range jobs {
		c.Add(fmt.Sprint(i), newJob("w", "http://a", fmt.Sprint(i), func() bool { <-added; return attempt() }))
	}
}

func TestIntermittentFailuresAreNotThrottled(t *testing.T) {
	runWithQueue(t, func(t *testing.T, c *Queue) {
		var attemptCount atomic.Int64
		addBacklog(c, 4000, func() bool { return attemptCount.Add(1)%2 == 0 })
		synctest.Wait()
		if attemptCount.Load() != 4000 {
			t.Errorf("%d attempts at once, expected all", attemptCount.Load())
		}
	})
}

func TestConsecutiveFailuresAreThrottled(t *testing.T) {
	runWithQueue(t, func(t *testing.T, c *Queue) {
		var attemptCount atomic.Int64
		addBacklog(c, 4000, func() bool { attemptCount.Add(1); return true })
		time.Sleep(10*time.Second - 1)
		if attemptCount.Load() != throttleThreshold+800 {
			t.Errorf("%d attempts in 10 s, expected 800 above throttleThreshold", attemptCount.Load())
		}
		time.Sleep(time.Minute)
		if attemptCount.Load() != 4000 {
			t.Errorf("%d attempts in all", attemptCount.Load())
		}
	})
}

func TestJobsOfOneBatchRunSequentially(t *testing.T) {
	runWithQueue(t, func(t *testing.T, c *Queue) {
		done := make(chan int, 3)
		for i := range 3 {
			c.Add(fmt.Sprint(i), newJob("w", "http://a", "b", func() bool {
				time.Sleep(time.Duration(3-i) * time.Second)
				done <- i
				return false
			}))
		}
		if order := []int{<-done, <-done, <-done}; !slices.IsSorted(order) {
			t.Errorf("ran in the order %v", order)
		}
	})
}

func TestAddReplacesScheduledJob(t *testing.T) {
	runWithQueue(t, func(t *testing.T, c *Queue) {
		start := time.Now()
		runTimes := make(chan time.Duration, 2)
		scheduled := newJob("w", "http://a", "b", func() bool { runTimes <- time.Since(start); return false })
		for _, delay := range []time.Duration{time.Hour, time.Minute} {
			scheduled.DueAt = start.Add(delay)
			c.Add("key", scheduled)
		}
		time.Sleep(2 * time.Hour)
		if len(runTimes) != 1 || <-runTimes != time.Minute {
			t.Error("expected one run, after a minute")
		}
	})
}

func TestRetryAfterPausesOnlyItsReceiver(t *testing.T) {
	runWithQueue(t, func(t *testing.T, queue *Queue) {
		start := time.Now()
		rateLimited := newJob("w", "http://a/hook", "first", nil)
		rateLimited.Attempt = func() Outcome { return Outcome{IsFailure: true, RetryAfter: time.Minute} }
		queue.Add("first", rateLimited)
		synctest.Wait()
		delays := make(chan time.Duration, 2)
		for _, target := range []string{"http://a/hook", "http://a/other"} {
			queue.Add(target, newJob("w", target, "second", func() bool { delays <- time.Since(start); return false }))
		}
		if actual := []time.Duration{<-delays, <-delays}; !slices.Equal(actual, []time.Duration{0, time.Minute}) {
			t.Errorf("attempts after %v, expected one at once and one after a minute", actual)
		}
	})
}
