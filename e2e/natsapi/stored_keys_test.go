package natsapi_test

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/tidwall/gjson"

	"github.com/barge/barge/e2e/harness"
	"github.com/barge/barge/shared/client"
)

const templateBody = `{"model":"echo","cron":"0 0 1 1 *","requests":[{"prompt":"a private prompt"}]}`

func runKeysCommand(t *testing.T, server *harness.Server, key string, args ...string) string {
	t.Helper()
	process := harness.Run(t, harness.Command{
		Args: append([]string{"keys"}, args...),
		Env:  []string{"BARGE_URL=" + server.URL, "BARGE_API_KEY_FILE=" + harness.WriteFile(t, "key", key+"\n")},
	})
	harness.AssertEqual(t, "the exit status with "+process.Stderr(), process.Wait(), 0)
	return strings.TrimSuffix(process.Stdout(), "\n")
}

func signIn(server *harness.Server, key string) *harness.Client {
	page := server.With("Authorization", "").With("X-Barge-Panel", "1")
	response := page.DoOK(http.MethodPost, "/session", map[string]string{"key": key})
	cookie, _, _ := strings.Cut(response.Header.Get("Set-Cookie"), ";")
	return page.With("Cookie", cookie)
}

func assertUnauthorized(t *testing.T, caller *harness.Client, reason string) {
	t.Helper()
	response := caller.Do(http.MethodGet, "/v1/batches", nil)
	harness.AssertContains(t, "the response", response.String(), "401 ", reason)
}

// waitForAuditLine waits for an audit line with the fields in pairs, which alternates paths and values.
func waitForAuditLine(t *testing.T, server *harness.Server, pairs ...string) {
	t.Helper()
	harness.WaitUntil(t, "the audit line with "+strings.Join(pairs, " "), func() bool {
		for line := range strings.Lines(server.Stderr()) {
			isMatch := gjson.Get(line, "msg").Str == "audit"
			for i := 0; i < len(pairs); i += 2 {
				isMatch = isMatch && gjson.Get(line, pairs[i]).String() == pairs[i+1]
			}
			if isMatch {
				return true
			}
		}
		return false
	})
}

func TestOwnerManagesKeysWithoutConfiguration(t *testing.T) {
	t.Parallel()
	server := harness.Serve(t, harness.Options{
		Env: []string{"BARGE_API_KEY="}, Args: []string{"--nats-listen", "127.0.0.1:0"},
	})
	ownerKey := strings.TrimSpace(harness.ReadFile(t, filepath.Join(server.Options.DataDir, "api-key")))
	ownerSession := signIn(server, ownerKey)
	connect := func(name, key string) *nats.Conn {
		return harness.ConnectNATS(t, server.NATSURL(), nats.UserInfo(name, key), nats.NoReconnect())
	}
	owner := client.New(connect("default", ownerKey))

	revokedKey := runKeysCommand(t, server, ownerKey, "create", "ann@lab.", "--workspace", "lab", "--models", "a, echo")
	newKey := client.NewKey{Name: "bob", Workspace: "lab", ExpiresIn: time.Hour}
	expiredKey := harness.Must(owner.CreateKey(t.Context(), newKey))(t).Secret
	adminKey := harness.Must(owner.CreateKey(t.Context(), client.NewKey{Name: "oncall", Admin: true}))(t).Secret
	waitForAuditLine(t, server, "action", "keys.create", "key_name", "default", "interface", "nats", "target.id", "bob")

	for _, c := range []struct {
		name, key, reason string
		disable           func()
	}{
		{"ann@lab.", revokedKey, "revoked", func() { ownerSession.DoOK(http.MethodDelete, "/v1/keys/ann%40lab.", nil) }},
		{"bob", expiredKey, "expired", func() {
			runKeysCommand(t, server, adminKey, "expire", "bob", "--expires-in", "200ms")
		}},
	} {
		conn := connect(c.name, c.key)
		submit := client.NewBatch{IdempotencyKey: c.name, Model: "echo", Requests: []client.Request{{Prompt: "a"}}}
		harness.RequireNoError(t, client.New(conn).Submit(t.Context(), submit))
		harness.AssertEqual(t, "the key", harness.Must(client.New(conn).WaitForKey(t.Context(), c.name))(t).KeyName, c.name)
		_, err := client.New(conn).ListKeys(t.Context())
		harness.AssertEqual(t, "a member's list of keys", getErrorStatus(err), http.StatusForbidden)
		session := signIn(server, c.key)
		created := session.DoOK(http.MethodPost, "/v1/batches", templateBody)
		templateID := created.Get("id").Str
		waitForAuditLine(t, server, "action", "batches.create", "key_name", c.name, "interface", "panel",
			"request_id", created.Header.Get("X-Request-Id"), "target.id", templateID)
		events, openErr := session.Open(http.MethodGet, "/v1/batches/"+templateID+"/events", nil)
		harness.RequireNoError(t, openErr)

		c.disable()
		_, _ = io.Copy(io.Discard, events.Body) // a template's events end only with the key
		harness.RequireNoError(t, events.Body.Close())
		harness.WaitUntil(t, "the end of the NATS connection", conn.IsClosed)
		assertUnauthorized(t, server.As(c.key), c.reason)
		assertUnauthorized(t, session, "session_ended")
		if _, err := harness.DialNATS(server.NATSURL(), nats.UserInfo(c.name, c.key)); err == nil {
			t.Errorf("the %s key logged in to NATS", c.reason)
		}
		for _, name := range []string{"http", "panel", "nats"} {
			waitForAuditLine(t, server, "action", "login.failed", "key_name", c.name, "interface", name, "reason", c.reason)
		}
		server.As(adminKey).Await(templateID, "the pause", func(b harness.Batch) bool {
			return strings.Contains(b.Get("waiting.message").Str, c.reason)
		})
	}
	keys := harness.Must(owner.ListKeys(t.Context()))(t)
	harness.AssertEqual(t, "the count of keys", len(keys), 4)
	_, _ = harness.DialNATS(server.NATSURL(), nats.UserInfo(adminKey, "a secret as the user name"))
	waitForAuditLine(t, server, "interface", "nats", "reason", "unknown_key")
	secrets := []string{revokedKey, expiredKey, adminKey}
	harness.AssertNotContains(t, "the log", server.Stderr(), append(secrets, ownerKey, "a private prompt")...)

	server.Kill()
	for path, content := range harness.ReadTree(t, server.Options.DataDir) {
		harness.AssertNotContains(t, path, content, secrets...)
	}
	backupFile := filepath.Join(t.TempDir(), "backup")
	restoredDirectory := filepath.Join(t.TempDir(), "restored")
	for _, args := range [][]string{
		{"backup", "--data", server.Options.DataDir, backupFile}, {"restore", "--data", restoredDirectory, backupFile},
	} {
		harness.AssertEqual(t, "the exit status of "+args[0], harness.Run(t, harness.Command{Args: args}).Wait(), 0)
	}
	server.Options.DataDir = restoredDirectory
	server.Restart()
	assertUnauthorized(t, server.As(revokedKey), "revoked")
	table := strings.Join(strings.Fields(runKeysCommand(t, server, adminKey, "list")), " ")
	harness.AssertContains(
		t,
		"the list",
		table,
		"ann@lab. lab revoked api a,echo",
		"bob lab expired",
		"oncall (admin) active",
	)
}

func TestKeyChangesReachOtherProcesses(t *testing.T) {
	t.Parallel()
	start := harness.NewServiceStarter(t, harness.StartNATS(t).ClientURL(), harness.Options{})
	first := start("gateway,ingest")
	second := start("gateway")
	for body, expected := range map[string]string{
		`{"name":"a b","workspace":"lab"}`:                 `400 {"error":{"message":"name must`,
		`{"name":"a"}`:                                     "either workspace or admin",
		`{"name":"a","workspace":"_admin"}`:                "workspace must",
		`{"name":"a","workspace":"lab","models":[]}`:       "models must",
		`{"name":"a","workspace":"lab","expires_in":""}`:   "expires_in must",
		`{"name":"a","workspace":"lab","expires_in":"0s"}`: "expires_in must",
		`{"name":"default","workspace":"lab"}`:             "key_exists",
	} {
		harness.AssertContains(t, body, first.Do(http.MethodPost, "/v1/keys", body).String(), expected)
	}
	harness.AssertEqual(t, "a configured key", first.Do(http.MethodDelete, "/v1/keys/default", nil).Status, 409)
	harness.AssertEqual(t, "an unknown key", first.Do(http.MethodDelete, "/v1/keys/ann", nil).Status, 404)

	const body = `{"name":"ann","workspace":"lab"}`
	waitForStatus := func(key string, status int) {
		harness.WaitUntil(t, "the change in the second process", func() bool {
			return second.As(key).Do(http.MethodGet, "/v1/batches", nil).Status == status
		})
	}
	oldKey := first.DoOK(http.MethodPost, "/v1/keys", body).Get("secret").Str
	harness.AssertEqual(t, "an active key's name", first.Do(http.MethodPost, "/v1/keys", body).Status, 409)
	waitForStatus(oldKey, http.StatusOK)
	runKeysCommand(t, first, harness.Key, "revoke", "ann")
	waitForStatus(oldKey, http.StatusUnauthorized)
	waitForStatus(first.DoOK(http.MethodPost, "/v1/keys", body).Get("secret").Str, http.StatusOK)
	assertUnauthorized(t, second.As(oldKey), "does not know")
}

func TestLostRevocationRevivesNoKey(t *testing.T) {
	t.Parallel()
	server := harness.Serve(t, harness.Options{})
	key := server.DoOK(http.MethodPost, "/v1/keys", `{"name":"ann","workspace":"lab"}`).Get("secret").Str
	block := filepath.Join(server.Options.DataDir, "jetstream", "BARGE", "streams", "KV_BARGE_KEYS", "msgs", "1.blk")
	beforeRevocation := []byte(harness.ReadFile(t, block))
	harness.AssertEqual(t, "the block has the key", bytes.Contains(beforeRevocation, []byte(`"ann"`)), true)
	server.DoOK(http.MethodDelete, "/v1/keys/ann", nil)
	server.Kill()
	harness.RequireNoError(t, os.WriteFile(block, beforeRevocation, 0o600))

	rejected := harness.Run(t, harness.ServeCommand(t, server.Options))
	harness.AssertContains(t, "the start", rejected.Stderr(), "KV_BARGE_KEYS")
	repair := harness.Run(t, harness.Command{Args: []string{"check", "--repair", "--data", server.Options.DataDir}})
	harness.AssertContains(t, "the repair", repair.Stdout(), "key ann")
	server.Restart()
	assertUnauthorized(t, server.As(key), "revoked")
}

func TestConfiguredKeyExplainsEndOfGeneratedKey(t *testing.T) {
	skipWithoutSIGHUP(t)
	t.Parallel()
	server := harness.Serve(t, harness.Options{Env: []string{"BARGE_API_KEY="}, Config: "retention: 1d"})
	keyFile := filepath.Join(server.Options.DataDir, "api-key")
	generatedKey := strings.TrimSpace(harness.ReadFile(t, keyFile))
	assertExplained := func() {
		harness.AssertContains(t, "the log", server.Stderr(), "no longer works, because a key is configured")
		assertUnauthorized(t, server.As(generatedKey), "works only while no key is configured")
	}
	server.Reload(adminsConfig)
	waitForAuditLine(t, server, "action", "config.reload", "applied", "true")
	assertExplained()
	server.Restart()
	assertExplained()
	server.Reload(`workspaces: {default: {keys: [{name: default, key: "${file:` + keyFile + `}"}]}}`)
	server.As(generatedKey).Get("/v1/batches")
}
