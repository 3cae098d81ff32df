// Package natsapi_test tests the NATS API of the real binary, on its embedded server and on an external one that
// is configured by `barge nats-config`.
package natsapi_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/tidwall/gjson"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
	"github.com/barge/barge/shared/client"
)

func TestMain(m *testing.M) { harness.Main(m) }

const servicePassword = "service-password-0123"

// getKeySecret returns a secret with characters that a NATS configuration must quote.
func getKeySecret(key string) string { return key + `-"se\cret" #0123` }

func formatKeyEntry(name, extraFields string) string {
	return fmt.Sprintf("{name: %s, key: '%s'%s}", name, getKeySecret(name), extraFields)
}

var workspacesConfig = `workspaces:
  red:
    max_priority: 5
    keys: [` + formatKeyEntry("ann", "") + ", " + formatKeyEntry("ci.small", ", models: [small]") + `]
  blue:
    keys: [` + formatKeyEntry("bob", "") + `]
`

var adminsConfig = "admin_keys: [" + formatKeyEntry("oncall", "") + "]\n"

// fixture is Barge with its upstream and its NATS server.
type fixture struct {
	*harness.Server
	upstream *fake.Upstream
	external *server.Server // nil if NATS is embedded

	baseConfig, configFile, natsFile, storeDirectory string
}

// forEachServerKind runs test with the embedded and with an external NATS server.
func forEachServerKind(t *testing.T, test func(t *testing.T, isExternal bool)) {
	t.Parallel()
	for name, isExternal := range map[string]bool{"embedded": false, "external": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, isExternal)
		})
	}
}

func newFixture(t *testing.T, isExternal bool, script fake.Script, args ...string) *fixture {
	t.Helper()
	f := &fixture{upstream: fake.Start(t, fake.Options{Script: script})}
	f.baseConfig = fmt.Sprintf(
		"upstreams: {main: {base_url: %q}}\nexecution: {ack_wait: 1s, cancel_grace: 0s}\n",
		f.upstream.URL,
	)
	f.configFile = harness.WriteFile(t, "barge.yaml", f.baseConfig+workspacesConfig+adminsConfig)
	options := harness.Options{
		Args: []string{"--config", f.configFile, "--nats-listen", "127.0.0.1:0"},
		Env:  []string{"BARGE_NATS_PASSWORD=" + servicePassword},
	}
	if isExternal {
		f.natsFile = harness.WriteFile(t, "nats.conf", "")
		f.storeDirectory = t.TempDir()
		f.writeAccounts(t)
		f.external = harness.StartNATS(t, func(o *server.Options) {
			*o = *harness.Must(server.ProcessConfigFile(f.natsFile))(t)
			o.NoSigs = true
			o.NoLog = true
		})
		options.Args = []string{"--config", f.configFile, "--nats", f.external.ClientURL()}
	}
	options.Args = append(options.Args, args...)
	f.Server = harness.Serve(t, options)
	return f
}

func (f *fixture) writeAccounts(t *testing.T) {
	t.Helper()
	printed := harness.Run(
		t,
		harness.Command{
			Args: []string{"nats-config", "--config", f.configFile},
			Env:  []string{"BARGE_NATS_PASSWORD=" + servicePassword},
		},
	)
	accounts := printed.Stdout()
	if printed.Wait() != 0 || strings.Contains(accounts, "cret") || strings.Contains(accounts, servicePassword) {
		t.Fatalf("nats-config failed or printed a secret:\n%s%s", accounts, printed.Stderr())
	}
	// Verifying a password hash can exceed the default timeout on a loaded machine.
	const settings = "listen: \"127.0.0.1:-1\"\nauthorization {timeout: 90}\n" +
		"jetstream {store_dir: %q, sync_interval: always}\n%s"
	harness.RequireNoError(t, os.WriteFile(f.natsFile, fmt.Appendf(nil, settings, f.storeDirectory, accounts), 0o600))
}

// reloadBarge reloads Barge's configuration, but not that of an external NATS server.
func (f *fixture) reloadBarge(t *testing.T, keys string) {
	t.Helper()
	harness.RequireNoError(t, os.WriteFile(f.configFile, []byte(f.baseConfig+keys), 0o600))
	before := strings.Count(f.Stderr(), "configuration reloaded")
	f.Signal(syscall.SIGHUP)
	harness.WaitUntil(t, "the reload", func() bool { return strings.Count(f.Stderr(), "configuration reloaded") > before })
}

func (f *fixture) reload(t *testing.T, keys string) {
	t.Helper()
	f.reloadBarge(t, keys)
	if f.external != nil {
		f.writeAccounts(t)
		harness.RequireNoError(t, f.external.Reload())
		harness.RequireNoError(t, f.external.Reload()) // as documented, new accounts' imports need a second reload
	}
}

// url returns the client URL of the embedded or external NATS server.
func (f *fixture) url() string {
	if f.external != nil {
		return f.external.ClientURL()
	}
	return f.NATSURL()
}

func (f *fixture) dial(user, password string, options ...nats.Option) (*nats.Conn, error) {
	return harness.DialNATS(f.url(), append(options, nats.UserInfo(user, password), nats.NoReconnect())...)
}

// A keyClient holds the NATS and HTTP clients of one API key.
type keyClient struct {
	*client.Client
	conn *nats.Conn
	http *harness.Client
	ctx  context.Context
	t    *testing.T
}

func (f *fixture) connectAs(t *testing.T, key string) *keyClient {
	t.Helper()
	conn := harness.Must(f.dial(key, getKeySecret(key)))(t)
	t.Cleanup(conn.Close)
	ctx, cancel := context.WithTimeout(t.Context(), 3*harness.WaitTimeout) // for all of the test's calls
	t.Cleanup(cancel)
	return &keyClient{Client: client.New(conn), conn: conn, http: f.As(getKeySecret(key)).For(t), ctx: ctx, t: t}
}

type reply struct {
	status string // empty for a success
	gjson.Result
}

// request sends body to barge.v1.name. headers alternates names and values.
func (c *keyClient) request(name, body string, headers ...string) reply {
	c.t.Helper()
	msg := nats.NewMsg("barge.v1." + name)
	msg.Data = []byte(body)
	for pair := range slices.Chunk(headers, 2) {
		msg.Header.Add(pair[0], pair[1])
	}
	response := harness.Must(c.conn.RequestMsgWithContext(c.ctx, msg))(c.t)
	return reply{status: response.Header.Get("Nats-Service-Error-Code"), Result: gjson.ParseBytes(response.Data)}
}

func (c *keyClient) subscribe(subject string) *nats.Subscription {
	c.t.Helper()
	sub := harness.Must(c.conn.SubscribeSync(subject))(c.t)
	harness.RequireNoError(c.t, c.conn.FlushTimeout(harness.WaitTimeout))
	return sub
}

func (c *keyClient) nextMessage(sub *nats.Subscription) *nats.Msg {
	c.t.Helper()
	return harness.Must(sub.NextMsgWithContext(c.ctx))(c.t)
}

// runBatch creates the batch, and returns it once it has ended.
func (c *keyClient) runBatch(batch client.NewBatch) *client.Batch {
	c.t.Helper()
	return harness.Must(c.Wait(c.ctx, harness.Must(c.Create(c.ctx, batch))(c.t).ID))(c.t)
}

func (c *keyClient) batchCount() int {
	c.t.Helper()
	return int(c.request("batches.list", `{"limit":500}`).Get("data.#").Int())
}

func newBatch(key string, ids ...string) client.NewBatch {
	batch := client.NewBatch{IdempotencyKey: key, Model: harness.Model}
	for _, id := range ids {
		batch.Requests = append(batch.Requests, client.Request{CustomID: id, Prompt: harness.Prompt(id)})
	}
	return batch
}

func formatOneRowBatch(model, id string) string {
	return fmt.Sprintf(`{"model":%q,"requests":[{"custom_id":%q,"prompt":%q}]}`, model, id, harness.Prompt(id))
}

func formatIDRequest(id string) string { return fmt.Sprintf(`{"id":%q}`, id) }

func getErrorStatus(err error) int {
	if rejection, ok := errors.AsType[*client.Error](err); ok {
		return rejection.Status
	}
	return 0
}
