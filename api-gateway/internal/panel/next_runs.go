package panel

import (
	"time"

	"github.com/barge/barge/api-gateway/internal/httpapi"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/cron"
)

const nextRunCount = 3

// listNextRuns responds with the Unix times of a cron expression's next runs.
func listNextRuns(c *httpapi.RequestContext) error {
	schedule, err := cron.Parse(c.HTTP.Query("cron"), c.HTTP.Query("timezone"))
	if err != nil {
		return api.BadParam("cron", "%v.", err)
	}
	var runs []int64
	for at := schedule.Next(time.Now()); !at.IsZero() && len(runs) < nextRunCount; at = schedule.Next(at) {
		runs = append(runs, at.Unix())
	}
	return c.Respond(runs, nil)
}
