package cronrun_test

import (
	"testing"
	"time"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
)

func TestRunWaitsForMaxActiveBatches(t *testing.T) {
	template := newTemplate(t, batch.Schedule{Cron: "0 * * * *"}, noon)
	cfg := config.Default()
	cfg.Workspaces = map[string]*config.Workspace{"red": {Name: "red", MaxActiveBatches: 1}}
	template.env.Config.Set(cfg)
	template.updateTemplate(func(r *batch.Record) { r.Workspace = "red" })
	template.tickAndExpectRuns(noon.Add(time.Hour), 1)
	template.tickAndExpectRuns(noon.Add(2*time.Hour), 1)
	_, err := template.env.Store.Batches.Update(t.Context(), template.listRuns()[0].ID, func(r *batch.Record) error {
		r.End(batch.Totals{}, "", "", noon)
		return nil
	})
	must(t, err)
	template.tickAndExpectRuns(noon.Add(2*time.Hour+time.Minute), 1)
}
