package native_test

import (
	"strings"
	"testing"
	"time"

	"github.com/barge/barge/e2e/harness"
)

func TestInactiveHoursBlockNewPartsAndRescues(t *testing.T) {
	t.Parallel()
	const allDay = "00:00-24:00"
	options := fixtureOptions{native: "queued_rows: 5, rescue_before: 1h", upstream: "active_hours: '" + allDay + "'"}
	f := newFixture(t, openAI, options)
	activeConfig := f.Options.Config
	f.provider.PauseProcessing(1)
	id, ids := f.submitRows("row", 10)
	f.awaitCalls(1)

	startsAt := time.Now().UTC().Add(6 * time.Hour)
	laterHours := startsAt.Format("15:04-") + startsAt.Add(time.Hour).Format("15:04")
	f.Reload(strings.Replace(activeConfig, allDay, laterHours, 1))
	f.Patch(id, fields{"completion_window": "30m"}) // within rescue_before
	f.awaitMessage(id, startsAt.Format("15:04 UTC"))
	f.provider.ResumeProcessing()
	f.AwaitCompleted(id, 5)
	f.AwaitWaiting(id, "inactive_hours")
	harness.AssertEqual(t, "calls", f.model.Stats().Calls, 5)

	f.Reload(activeConfig)
	f.CheckSucceeded(id, ids)
	harness.AssertEqual(t, "rescued rows", f.provider.Stats().DirectCalls, 5)
}
