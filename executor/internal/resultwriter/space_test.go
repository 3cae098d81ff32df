package resultwriter

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/barge/barge/shared/batch"
)

func TestStoredResultsCountUntilTheRecordHasThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var space SpaceEstimator
		record := &batch.Record{}
		expectBytes := func(rowCount int, expected int64) {
			t.Helper()
			time.Sleep(time.Hour)
			if actual := space.EstimateBytes(rowCount, func(string) *batch.Record { return record }); actual != expected {
				t.Errorf("with %d rows in flight the estimate is %d, expected %d", rowCount, actual, expected)
			}
		}
		space.recordWrite("b", 5, 1000, 10)
		expectBytes(3, 1000+2*3*100)
		space.recordWrite("b", unknownSequence, 70, 0)
		space.recordWrite("b", 6, 30, 1)
		expectBytes(0, 1100)
		record.ResultSequence = 5
		expectBytes(0, 100)
		space.recordWrite("b", 7, 100, 1)
		record = nil
		expectBytes(0, 0)
	})
}
