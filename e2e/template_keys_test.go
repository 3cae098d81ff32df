package e2e_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func getKeySecret(name string) string { return name + "-secret-0123456789" }

// formatRedWorkspace returns the configuration of a workspace with the named
// keys. The key "small" may use only the model of that name.
func formatRedWorkspace(keyNames ...string) string {
	var keys []string
	for _, name := range keyNames {
		models := ""
		if name == "small" {
			models = ", models: [small]"
		}
		keys = append(keys, fmt.Sprintf("{name: %s, key: %s%s}", name, getKeySecret(name), models))
	}
	const format = "workspaces: {red: {keys: [%s]}}\nadmin_keys: [{name: oncall, key: %s}]"
	return fmt.Sprintf(format, strings.Join(keys, ", "), adminKey)
}

func createTemplate(client *harness.Client) string {
	body := harness.Inline(harness.Model, "a")
	body.Cron = yearlyCron
	return client.Create(body).ID
}

func waitForRevocationPause(t *testing.T, client *harness.Client, id, keyName string) {
	t.Helper()
	paused := client.AwaitWaiting(id, "paused")
	harness.AssertContains(t, "pause_reason", paused.Get("pause_reason").Str, "key "+keyName+" was revoked")
	harness.AssertContains(t, "waiting.message", paused.Waiting.Message, "key "+keyName+" was revoked")
	harness.AssertEqual(t, "next_run_at", paused.Get("next_run_at").Raw, "null")
}

func TestRevokingKeyPausesItsTemplates(t *testing.T) {
	t.Parallel()
	upstream, server := startWithConfig(t, nil, "", formatRedWorkspace("ann", "bob", "small"))
	ann := server.As(getKeySecret("ann"))
	bob := server.As(getKeySecret("bob"))
	annsTemplate := createTemplate(ann)
	bobsTemplate := createTemplate(bob)
	resumePath := "/v1/batches/" + annsTemplate + "/resume"

	ann.Act(annsTemplate, "pause")
	harness.AssertEqual(t, "the owner after a plain resume", bob.Act(annsTemplate, "resume").Get("key_name").Str, "ann")

	server.Reload(formatConfig(upstream, "", formatRedWorkspace("bob", "small")))
	waitForRevocationPause(t, bob, annsTemplate, "ann")
	harness.AssertEqual(t, "another key's template is paused", bob.Batch(bobsTemplate).Get("paused").Bool(), false)

	small := server.As(getKeySecret("small"))
	admin := server.As(adminKey)
	assertRejected(t, admin.Do(http.MethodPost, resumePath, nil), http.StatusConflict, "revoked", "Resume it with")
	assertRejected(t, small.Do(http.MethodPost, resumePath, nil), http.StatusForbidden, "stays paused", "may not use")
	assertRejected(
		t,
		small.Do(http.MethodPost, "/v1/batches/"+annsTemplate+"/run", nil),
		http.StatusForbidden,
		"may not use",
	)
	harness.AssertEqual(t, "the key of a manual run", bob.Act(annsTemplate, "run").Get("key_name").Str, "bob")

	resumed := bob.Act(annsTemplate, "resume")
	harness.AssertEqual(t, "the resumed template", resumed.Get("[key_name,paused,pause_reason]").Raw, `["bob",false,null]`)

	server.Options.Config = formatConfig(upstream, "", formatRedWorkspace("small"))
	server.Restart()
	waitForRevocationPause(t, server.As(adminKey), annsTemplate, "bob")
}

func TestSeparateSchedulerPausesOnlyWhatTheGatewayRevoked(t *testing.T) {
	t.Parallel()
	upstream := fake.Start(t, fake.Options{})
	formatKeysConfig := func(keyNames ...string) string {
		return formatConfig(upstream, "", formatRedWorkspace(keyNames...))
	}
	natsURL := harness.StartNATS(t).ClientURL()
	gatewayOptions := harness.Options{Config: formatKeysConfig("ann", "bob", "new")}
	gateway := harness.NewServiceStarter(t, natsURL, gatewayOptions)("gateway,ingest")
	templates := map[string]string{"default": createTemplate(gateway.Client)}
	for _, name := range []string{"ann", "bob", "new"} {
		templates[name] = createTemplate(gateway.As(getKeySecret(name)))
	}
	admin := gateway.As(adminKey)

	// The scheduler has neither BARGE_API_KEY nor the key "new".
	gateway.Reload(formatKeysConfig("bob", "new"))
	schedulerOptions := harness.Options{Config: formatKeysConfig("bob"), Env: []string{"BARGE_API_KEY="}}
	scheduler := harness.NewServiceStarter(t, natsURL, schedulerOptions)("scheduler")
	waitForRevocationPause(t, admin, templates["ann"], "ann")
	gateway.Reload(formatKeysConfig("new"))
	scheduler.Reload(formatKeysConfig())
	waitForRevocationPause(t, admin, templates["bob"], "bob") // so the first pass over all keys has ended
	for _, name := range []string{"default", "new"} {
		harness.AssertEqual(t, name+"'s template is paused", admin.Batch(templates[name]).Get("paused").Bool(), false)
	}

	gateway.Options.Env = []string{"BARGE_API_KEY="}
	gateway.Restart()
	scheduler.Reload(formatKeysConfig("new"))
	waitForRevocationPause(t, gateway.As(adminKey), templates["default"], "default")
}
