package cronrun_test

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/cron"
	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/rows"
	"github.com/barge/barge/shared/service/servicetest"
)

const (
	gpuUpstream    = "upstreams: {gpu: {base_url: 'http://127.0.0.1:1/v1'}}\n"
	ciKey          = "keys: [{name: ci, key: secret-0123456789abcdef}]"
	redWorkspace   = "workspaces: {red: {" + ciKey + "}}\n"
	localWebhooks  = "webhooks: {allow_networks: [127.0.0.0/8]}\n"
	acceptedConfig = gpuUpstream + redWorkspace + localWebhooks
)

func (t fixture) setConfig(text string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "barge.yaml")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	cfg, err := config.Load(config.Source{File: path, Getenv: func(string) (string, bool) { return "", false }})
	must(t, err)
	t.env.Config.Set(cfg)
}

func (t fixture) getRecord() *batch.Record {
	record, err := t.env.Store.Batches.Get(t.Context(), t.id)
	must(t, err)
	return record
}

// newOwnedTemplate returns an hourly template of the key ci, which acceptedConfig allows.
func newOwnedTemplate(t *testing.T) fixture {
	t.Parallel()
	owned := newTemplate(t, batch.Schedule{Cron: "0 * * * *"}, noon)
	owned.updateTemplate(func(r *batch.Record) {
		r.Workspace = "red"
		r.Key = "ci"
		r.Models = []rows.ModelUse{{Name: "m", FirstLine: 1, Rows: 1}}
		r.Proxy = true
		r.WebhookURL = "http://127.0.0.1:1/hook"
	})
	owned.setConfig(acceptedConfig)
	return owned
}

func TestTickPausesTemplateThatFailsAdmission(t *testing.T) {
	owned := newOwnedTemplate(t)
	replace := func(old, replacement string) string { return strings.Replace(acceptedConfig, old, replacement, 1) }
	now := noon
	for _, testCase := range []struct{ config, expectedReason string }{
		{replace("name: ci", "name: other"), "key ci was revoked"},
		{replace("red:", "blue:"), "key ci was revoked"},
		{replace(redWorkspace, "admin_"+ciKey+"\n"), "key ci was revoked"},
		{replace("name: ci", "name: ci, models: [small]"), "may not use the model"},
		{acceptedConfig + "models: [{name: other, upstream: gpu}]", "no route serves"},
		{replace("red: {", "red: {budget_usd: 5, "), "has no price"},
		{replace(localWebhooks, ""), "webhook_url"},
		{replace("gpu: {", "gpu: {mode: native, native: {live_calls: false}, "), "proxy mode"},
	} {
		owned.setConfig(testCase.config)
		now = now.Add(time.Hour)
		owned.tickAndExpectRuns(now, 0)
		record := owned.getRecord()
		if !record.IsPaused() || !strings.Contains(record.PauseReason, testCase.expectedReason) {
			t.Errorf("%s\npause reason is %q, expected %q", testCase.config, record.PauseReason, testCase.expectedReason)
		}
		owned.updateTemplate(func(r *batch.Record) { r.Resume(now, cron.NextRunAt(r.Schedule, now)) })
	}
	owned.setConfig(acceptedConfig)
	owned.tickAndExpectRuns(now, 0) // a rejected run is not created later
	owned.tickAndExpectRuns(now.Add(time.Hour), 1)
}

func TestTickAppliesCurrentLimitsToRun(t *testing.T) {
	owned := newOwnedTemplate(t)
	limits := strings.NewReplacer("red: {", "red: {max_priority: 2, ", "name: ci", "name: ci, models: [m]")
	owned.setConfig(limits.Replace(acceptedConfig) + "min_completion_window: 3h")
	now := noon.Add(time.Hour)
	owned.tickAndExpectRuns(now, 1)
	run := owned.listRuns()[0]
	window := run.ExpiresAt.Sub(now)
	if run.Priority != 2 || window != 3*time.Hour || !slices.Equal(run.AllowedModels, []string{"m"}) {
		t.Errorf("got %+v, expected priority 2, a window of 3h and the allowed model m", run)
	}
}

func TestTickStaysDueWhileDiskIsFull(t *testing.T) {
	owned := newOwnedTemplate(t)
	freeDisk := owned.env.Disk
	var err error
	owned.env.Disk, err = disk.NewGuard(t.TempDir(), math.MaxInt64)
	must(t, err)
	owned.tickAndExpectRuns(noon.Add(time.Hour), 0)
	owned.tickAndExpectRuns(noon.Add(2*time.Hour), 0)
	owned.env.Disk = freeDisk
	owned.tickAndExpectRuns(noon.Add(2*time.Hour+time.Minute), 1)
	owned.tickAndExpectRuns(noon.Add(2*time.Hour+2*time.Minute), 1)
}

func TestTickRunsWithoutDefaultKeyWhenNoGatewayResponds(t *testing.T) {
	owned := newOwnedTemplate(t)
	owned.updateTemplate(func(r *batch.Record) {
		r.Workspace = config.DefaultWorkspace
		r.Key = "default"
	})
	must(t, owned.env.Store.Catalog.Sync(t.Context()))
	owned.setConfig(gpuUpstream + localWebhooks)
	must(t, owned.newRunner().Tick(t.Context(), owned.id, noon.Add(time.Hour)))
	servicetest.WaitUntil(t, "the run exists", func() bool { return len(owned.listRuns()) == 1 })
}
