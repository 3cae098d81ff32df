package e2e_test

import (
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func TestFirstStartGeneratesKey(t *testing.T) {
	t.Parallel()
	server := harness.Serve(t, harness.Options{Env: []string{"BARGE_API_KEY="}})
	path := filepath.Join(server.Options.DataDir, "api-key")
	harness.AssertContains(t, "the first start's output", server.Stderr(), path)
	info, err := os.Stat(path)
	harness.RequireNoError(t, err)
	if runtime.GOOS != "windows" {
		harness.AssertEqual(t, "mode", info.Mode().Perm(), 0o600)
	}
	key, err := os.ReadFile(path)
	harness.RequireNoError(t, err)

	server.Restart()
	server.As(strings.TrimSpace(string(key))).Get("/v1/batches")
	assertRejected(t, server.As("").Do(http.MethodGet, "/v1/batches", nil), http.StatusUnauthorized)
}

func TestEnvironmentKeyGoesOnlyToItsOwnAddress(t *testing.T) {
	t.Parallel()
	own := fake.Start(t, fake.Options{})
	other := fake.Start(t, fake.Options{})
	env := []string{"OPENAI_BASE_URL=" + own.URL, "OPENAI_API_KEY=provider-secret"}
	getSentKey := func(upstream *fake.Upstream, options harness.Options) string {
		server := harness.Serve(t, options)
		runBarrierBatch(server.Client)
		harness.AssertNotContains(
			t,
			"the log",
			server.Stderr(),
			"provider-secret",
			"gpu-secret",
			harness.Key,
			harness.Prompt("marker"),
		)
		calls := upstream.Log()
		return calls[len(calls)-1].Header.Get("Authorization")
	}
	harness.AssertEqual(t, "at its own address", getSentKey(own, harness.Options{Env: env}), "Bearer provider-secret")
	harness.AssertEqual(t, "at another", getSentKey(other, harness.Options{Env: env, Upstream: other.URL}), "")
	harness.AssertEqual(
		t,
		"with that one's key",
		getSentKey(
			other,
			harness.Options{Env: append(env, "BARGE_UPSTREAM_KEY=gpu-secret"), Upstream: other.URL},
		),
		"Bearer gpu-secret",
	)
}

func TestKeysAreNotStoredInPlaintext(t *testing.T) {
	t.Parallel()
	_, server := startWithConfig(t, nil, "api_key: provider-secret", workspacesConfig)
	runBarrierBatch(server.As(redKey))
	server.Kill()
	named := false
	for path, content := range harness.ReadTree(t, server.Options.DataDir) {
		named = named || strings.Contains(content, "red-ci")
		harness.AssertNotContains(t, path, content, redKey, adminKey, harness.Key, "provider-secret")
	}
	harness.AssertEqual(t, "the search finds the key's name, which is stored", named, true)
}

func TestKeyModelListRestrictsEveryRow(t *testing.T) {
	t.Parallel()
	first, second, server := startTwoUpstreams(t, replyToRows(serverError, "bad"), fallbackModels...)
	const keys = "{name: narrow, key: " + redKey + ", models: [m]}, {name: wide, key: " + blueKey + "}"
	server.Reload(server.Options.Config + "workspaces: {red: {keys: [" + keys + "]}}")
	restricted := server.As(redKey)
	unrestricted := server.As(blueKey)

	file := restricted.Upload("rows.jsonl", harness.Lines("m", "a")+harness.Lines("small", "b"))
	assertRejected(t, tryCreate(restricted, harness.NewBatch{InputFileID: file}), http.StatusForbidden, "small")
	assertRejected(t, tryCreate(restricted, harness.Inline("small", "a")), http.StatusForbidden, "small")
	harness.AssertEqual(
		t,
		"failed rows",
		restricted.Check(restricted.Create(harness.Inline("m", "bad")).ID, "completed", []string{"bad"}).Counts.Failed,
		1,
	)
	harness.AssertEqual(t, "calls to the fallback", second.Stats().Calls, 0)

	// A restricted key also cannot retry or trigger a batch that an unrestricted key created.
	first.SetScript(fake.AllRows(badRequest))
	second.SetScript(fake.AllRows(badRequest))
	body := harness.Inline("small", "c")
	failed := unrestricted.Check(unrestricted.Create(body).ID, "completed", []string{"c"})
	assertRejected(
		t,
		restricted.Do(http.MethodPost, "/v1/batches/"+failed.ID+"/retry", nil),
		http.StatusForbidden,
		"small",
	)
	body.Cron = yearlyCron
	assertRejected(
		t,
		restricted.Do(http.MethodPost, "/v1/batches/"+unrestricted.Create(body).ID+"/run", nil),
		http.StatusForbidden,
		"small",
	)
}
