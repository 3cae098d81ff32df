package cron

import (
	"time"

	"github.com/barge/barge/shared/batch"
)

// NextRunAt returns the first tick of schedule after now. It returns the zero
// time if schedule is nil or invalid.
func NextRunAt(schedule *batch.Schedule, now time.Time) time.Time {
	if schedule == nil {
		return time.Time{}
	}
	parsed, err := Parse(schedule.Cron, schedule.Timezone)
	if err != nil {
		return time.Time{}
	}
	return parsed.Next(now)
}
