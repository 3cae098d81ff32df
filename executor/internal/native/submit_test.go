package native

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/batch"
)

func TestLostCreateResponseIsNotBilledTwice(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.provider.afterCreate = func(*fakeBatch) error {
			f.provider.addBatch("other", []fakeRow{{id: "x", prompt: "foreign"}}) // moves the part to the second page
			return errConnectionLost
		}
		f.createBatch("a", 2)
		f.startLeader()
		f.expectResults("a1:m:1", "a2:m:1")
		f.expectSubmissions("a1 a2", "foreign")
	})
}

func TestLostCreateResponseWithoutMarkersIsResolvedByResultIDs(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.provider.ignoresMarkers = true
		f.provider.afterCreate = func(*fakeBatch) error {
			f.provider.addBatch("", []fakeRow{{id: "x", prompt: "foreign"}})
			return errConnectionLost
		}
		f.createBatch("a", 1)
		f.startLeader()
		f.waitForMessage("may be the one")
		f.expectResults("a1:m:1")
		f.expectSubmissions("a1", "foreign")
	})
}

func TestLostCreateRequestIsRepeatedOnlyAfterSettleTime(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		var createTimes []time.Time
		f.provider.beforeCreate = func([]fakeRow) error {
			createTimes = append(createTimes, time.Now())
			if len(createTimes) == 1 {
				return errConnectionLost
			}
			return nil
		}
		f.createBatch("a", 1)
		f.startLeader()
		f.expectResults("a1:m:1")
		if delay := createTimes[1].Sub(createTimes[0]); delay < settleTime {
			f.t.Errorf("the create was repeated after %s, expected at least %s", delay, settleTime)
		}
	})
}

func TestFullQueueHalvesPartsAndConsumesNoAttempts(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		const queueCapacity = 2 // in rows
		f.provider.beforeCreate = func(rows []fakeRow) error {
			queuedCount := len(rows)
			for _, created := range f.provider.batches {
				if !created.isEnded() {
					queuedCount += len(created.rows)
				}
			}
			if queuedCount > queueCapacity {
				return newProviderError(upstream.Rejected, http.StatusBadRequest, "token_limit_exceeded")
			}
			return nil
		}
		f.createBatch("a", 4)
		f.startLeader()
		f.waitForMessage("takes no more rows")
		f.expectResults("a1:m:1", "a2:m:1", "a3:m:1", "a4:m:1")
		f.expectSubmissions("a1 a2", "a3 a4")
	})
}

func TestRejectedPartIsHalvedUntilTheInvalidRowIsAlone(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.provider.beforeCreate = func(rows []fakeRow) error {
			if slices.ContainsFunc(rows, func(row fakeRow) bool { return row.prompt == "a3" }) {
				return newProviderError(upstream.Rejected, http.StatusBadRequest, "invalid_row")
			}
			return nil
		}
		f.createBatch("a", 5)
		f.startLeader()
		f.expectResults("a1:m:1", "a2:m:1", "a3:invalid_row:1", "a4:m:1", "a5:m:1")
	})
}

func TestBadKeySuspendsSubmissionsWithBackoffAndConsumesNoAttempts(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		const failureCount = 5
		var createTimes []time.Time
		f.provider.beforeCreate = func([]fakeRow) error {
			createTimes = append(createTimes, time.Now())
			if len(createTimes) <= failureCount {
				return newProviderError(upstream.Unauthorized, http.StatusUnauthorized, "invalid_api_key")
			}
			return nil
		}
		f.createBatch("a", 1)
		f.startLeader()
		if wait := f.waitForMessage("HTTP 401"); wait.Reason != batch.WaitUpstreamAuth {
			f.t.Errorf("the wait reason is %s, expected %s", wait.Reason, batch.WaitUpstreamAuth)
		}
		f.expectResults("a1:m:1")
		lastDelay := createTimes[failureCount].Sub(createTimes[failureCount-1])
		if expected := f.settings.Native.PollInterval; lastDelay < expected || lastDelay > expected+rescheduleInterval {
			f.t.Errorf("the last backoff was %s, expected %s", lastDelay, expected)
		}
	})
}
