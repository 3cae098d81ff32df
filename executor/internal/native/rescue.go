package native

import (
	"time"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
)

// computeRescueTime returns when the unfinished rows of record move to proxy mode, or zero for never. Outside
// active_hours they stay at the provider, because proxy mode could not run them.
func computeRescueTime(record *batch.Record, settings *config.Upstream, now time.Time) time.Time {
	if settings.Native.RescueBefore == 0 || record.ExpiresAt.IsZero() || record.IsPaused() {
		return time.Time{}
	}
	rescueAt := record.ExpiresAt.Add(-settings.Native.RescueBefore)
	if now.Before(rescueAt) || settings.ActiveHours.IsActive(now) {
		return rescueAt
	}
	return settings.ActiveHours.FindPeriod(now).End
}

func isRescueDue(record *batch.Record, settings *config.Upstream, now time.Time) bool {
	rescueAt := computeRescueTime(record, settings, now)
	return !rescueAt.IsZero() && !now.Before(rescueAt)
}
