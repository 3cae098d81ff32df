package native

import (
	"math"
	"net/http"
	"testing"
	"time"

	"github.com/barge/barge/shared/config"
)

func TestTruncatedDownloadIsRepeatedWithoutDuplicateResults(t *testing.T) {
	for name, downloadErr := range map[string]error{"with an error": errConnectionLost, "silently": nil} {
		t.Run(name, func(t *testing.T) {
			runWithFixture(t, func(f *fixture) {
				f.provider.truncateDownload = func(downloaded *fakeBatch) (int, error) {
					if downloaded.downloadCount < 3 {
						return downloaded.downloadCount, downloadErr
					}
					return math.MaxInt, nil
				}
				f.createBatch("a", 3)
				f.startLeader()
				f.expectResults("a1:m:1", "a2:m:1", "a3:m:1")
				f.expectSubmissions("a1 a2 a3")
			})
		})
	}
}

func TestRowMissingFromEqualDownloadsIsSubmittedAgain(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.provider.truncateDownload = func(*fakeBatch) (int, error) { return 2, nil }
		f.createBatch("a", 3)
		f.startLeader()
		f.expectResults("a1:m:2", "a2:m:1", "a3:m:1")
		f.expectSubmissions("a1 a2 a3", "a1")
	})
}

func TestLostBatchIsSubmittedAgainOnlyAfterSettleTime(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.createBatch("a", 1)
		f.startLeader()
		f.waitForSubmissions(1)
		f.provider.withLock(func() { f.provider.batches[0].isLost = true })
		lostAt := time.Now()
		f.waitForMessage("cannot find its batch")
		f.expectResults("a1:m:2")
		if delay := f.provider.batches[1].createdAt.Sub(lostAt); delay < settleTime {
			f.t.Errorf("the row was submitted again after %s, expected at least %s", delay, settleTime)
		}
	})
}

func TestTransientFailureUsesAllAttemptsBeforeTheFallback(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.config.Models = []config.Model{
			{Name: "m", Upstream: "main", Fallback: "backup"},
			{Name: "backup", Upstream: "main"},
		}
		f.provider.getStatus = func(row fakeRow) int {
			switch {
			case row.prompt == "a1":
				return http.StatusBadRequest
			case row.prompt == "a2" && row.model == "backup", row.prompt == controlPrompt:
				return http.StatusOK
			}
			return http.StatusInternalServerError
		}
		f.createBatch("a", 3)
		f.startLeader()
		f.expectResults("a1:http_400:2", "a2:backup:3", "a3:http_500:4")
		f.expectSubmissions("a1 a2 a3", "a1 a2 a3 control", "a2 a3 control", "a3 control")
	})
}
