package batch_test

import (
	"testing"
	"time"

	"github.com/barge/barge/shared/batch"
)

func TestPausedSecondsSumsPausesUntilTheBatchStops(t *testing.T) {
	atMinute := func(minute int64) time.Time { return time.Unix(1_800_000_000+60*minute, 0) }
	r := &batch.Record{Total: 10}
	r.Start(atMinute(0))
	_ = r.Pause(atMinute(1))
	_ = r.Pause(atMinute(2))
	r.Resume(atMinute(3), time.Time{})
	r.Resume(atMinute(4), time.Time{})
	_ = r.Pause(atMinute(5))
	_ = r.Cancel(atMinute(8))
	if r.PausedSeconds != 5*60 {
		t.Errorf("PausedSeconds is %v, expected 300", r.PausedSeconds)
	}
}
