package native

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/native"
	"github.com/barge/barge/shared/service/servicetest"
)

func TestPartsAreDeletedAtTheProviderAndThenInTheTable(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.settings.Native.PartRows = 2
		f.createBatch("a", 3)
		f.startLeader()
		f.expectResults("a1:m:1", "a2:m:1", "a3:m:1")
		f.expectSubmissions("a1 a2", "a3")
		f.updateRecord("a", func(record *batch.Record) { record.End(batch.Totals{Succeeded: 3}, "", "", time.Now()) })
		f.waitUntil("the parts are deleted", func() bool { return len(f.listParts("a")) == 0 })
		for _, created := range f.provider.batches {
			if !slices.Contains(f.provider.removedMarkers, created.marker) {
				f.t.Errorf("the provider still has %s", created.id)
			}
		}
	})
}

func TestCancelStoresFinishedRowsAndEarlierAttempts(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.provider.getStatus = func(fakeRow) int {
			if len(f.provider.batches) == 1 {
				return http.StatusInternalServerError
			}
			return http.StatusOK
		}
		f.createBatch("a", 2)
		f.startLeader()
		f.waitForSubmissions(2)
		f.updateRecord("a", func(record *batch.Record) { servicetest.Must(f.t, record.Cancel(time.Now())) })
		f.waitUntil("the batch is drained", func() bool { return f.readRecord().Native.Drained })
		f.expectResults("a1:m:2", "a2:batch_cancelled:1")
		f.expectSubmissions("a1 a2", "a1 a2 control")
	})
}

func TestRescueTransfersUnfinishedRowsToProxyMode(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		const rescueDelay = batchDuration / 2
		f.settings.Native.RescueBefore = time.Hour
		rescueAt := time.Now().Add(rescueDelay)
		f.createBatch("a", 3, func(record *batch.Record) { record.ExpiresAt = rescueAt.Add(time.Hour) })
		f.startLeader()
		f.waitUntil("two rows are transferred", func() bool { return f.readRecord().Native.ProxyRowCounts["m"] == 2 })
		f.expectResults("a1:m:1")
		transfer := f.listParts("a")[1]
		if transfer.State != native.Live || !slices.Equal(transfer.Rows, []int{2, 3}) || transfer.RetryStates.ID != "" {
			f.t.Errorf("part 1 is %+v, expected a Live part with rows 2 and 3 and no attempts", transfer)
		}
		if transfer.CreatedAt.Before(rescueAt) {
			f.t.Errorf("rows were transferred at %s, expected no earlier than %s", transfer.CreatedAt, rescueAt)
		}
	})
}

func TestNewLeaderResumesRunningPartsAndRetryStates(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.settings.Native.QueuedRows = 2
		f.provider.getStatus = func(row fakeRow) int {
			if row.prompt == "a2" {
				return http.StatusInternalServerError
			}
			return http.StatusOK
		}
		f.createBatch("a", 5)
		stop := f.startLeader()
		f.waitForSubmissions(2) // row 1 has a result; row 2, with a retry state, and row 3 are at the provider
		stop()
		f.startLeader()
		f.expectResults("a1:m:1", "a2:http_500:2", "a3:m:1", "a4:m:1", "a5:m:1")
		f.expectSubmissions("a1 a2", "a2 a3 control", "a4 a5")
	})
}

func TestNewLeaderResolvesPartsThatWereBeingSent(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.createBatch("a", 2)
		for number, state := range []native.State{native.Uploading, native.Creating} {
			part := &native.Part{
				ID:             "part_" + string(state),
				Batch:          "a",
				Number:         number,
				State:          state,
				Model:          "m",
				Upstream:       "main",
				UpstreamModel:  "m",
				Rows:           native.Rows{number + 1},
				RowCount:       1,
				CreatedAt:      time.Now(),
				CreateDeadline: time.Now(),
			}
			servicetest.Must(f.t, native.NewPartTable(f.env.Bus).Add(f.t.Context(), part))
		}
		f.provider.addBatch("part_creating", []fakeRow{{id: formatRowID("part_creating", 2), prompt: "a2"}})
		f.startLeader()
		f.expectResults("a1:m:1", "a2:m:1")
		f.expectSubmissions("a2", "a1")
	})
}
