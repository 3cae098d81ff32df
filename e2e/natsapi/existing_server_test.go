package natsapi_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

// joinExistingServer starts a NATS server with the configuration that formatConfig returns for the output of
// nats-config, which it may include as barge.conf. It then starts Barge on that server.
func joinExistingServer(
	t *testing.T, keysConfig string, flags []string, formatConfig func(printed string) string,
) *fixture {
	t.Helper()
	f := &fixture{upstream: fake.Start(t, fake.Options{})}
	f.configFile = harness.WriteFile(t, "barge.yaml",
		fmt.Sprintf("upstreams: {main: {base_url: %q}}\n%s", f.upstream.URL, keysConfig))
	env := []string{"BARGE_NATS_PASSWORD=" + servicePassword, "BARGE_API_KEY="}
	args := append([]string{"nats-config", "--config", f.configFile}, flags...)
	printed := harness.Run(t, harness.Command{Args: args, Env: env}).Stdout()
	const settings = "listen: \"127.0.0.1:-1\"\njetstream {store_dir: %q, sync_interval: always}\n%s"
	f.natsFile = harness.WriteFile(t, "nats.conf", fmt.Sprintf(settings, t.TempDir(), formatConfig(printed)))
	harness.RequireNoError(t, os.WriteFile(filepath.Join(filepath.Dir(f.natsFile), "barge.conf"), []byte(printed), 0o600))
	f.external = harness.StartNATS(t, func(o *server.Options) {
		*o = *harness.Must(server.ProcessConfigFile(f.natsFile))(t)
		o.NoSigs = true
		o.NoLog = true
		o.AuthTimeout = harness.WaitTimeout.Seconds()
	})
	f.Server = harness.Serve(t, harness.Options{Args: []string{"--config", f.configFile, "--nats", f.url()}, Env: env})
	return f
}

// extractAdditions returns the lines that the output of nats-config tells the operator to add to account.
func extractAdditions(printed, account string) string {
	lines := regexp.MustCompile(`account ` + account + `:\n((#   .*\n)+)`).FindStringSubmatch(printed)[1]
	return strings.ReplaceAll(lines, "#", "")
}

// checkOwnStream requires that the account of c has JetStream, on subjects that Barge once used.
func checkOwnStream(t *testing.T, c *keyClient) {
	t.Helper()
	js := harness.Must(jetstream.New(c.conn))(t)
	harness.Must(js.CreateStream(c.ctx, jetstream.StreamConfig{Name: "APP", Subjects: []string{"events.>"}}))(t)
	c.runBatch(newBatch("", "a"))
	harness.AssertEqual(t, "the sequence", harness.Must(js.Publish(c.ctx, "events.created", nil))(t).Sequence, 1)
}

func TestExistingAccountsAreIsolated(t *testing.T) {
	t.Parallel()
	keysConfig := strings.NewReplacer("name: ann,", "name: ann, nats_account: APP,", "name: bob,",
		"name: bob, nats_account: OTHER,").Replace(workspacesConfig + adminsConfig)
	f := joinExistingServer(t, keysConfig, []string{"--system-account", "SYS"}, func(printed string) string {
		return fmt.Sprintf(`system_account: SYS
accounts {
  include barge.conf
  SYS {users: [{user: admin, password: admin}], exports: [%s]}
  APP {jetstream: enabled, users: [{user: ann, password: '%s'}], imports: [%s]}
  OTHER {users: [{user: bob, password: '%s'}], imports: [%s]}
}`, extractAdditions(printed, "SYS"), getKeySecret("ann"), extractAdditions(printed, "APP"),
			getKeySecret("bob"), extractAdditions(printed, "OTHER"))
	})
	harness.AssertEqual(t, "the sync check failed", strings.Contains(f.Stderr(), "cannot see whether"), false)
	checkOwnStream(t, f.connectAs(t, "ann"))
	runIsolationTests(t, f)
}

func TestServerWithoutAccountsKeepsJetStream(t *testing.T) {
	t.Parallel()
	keysConfig := "workspaces: {red: {keys: [" + formatKeyEntry("ann", ", nats_account: $G") + "]}}"
	f := joinExistingServer(t, keysConfig, nil, func(string) string {
		return fmt.Sprintf("authorization {users: [{user: ann, password: '%s'}, {user: _barge, password: %q}]}\n"+
			"include barge.conf", getKeySecret("ann"), servicePassword)
	})
	ann := f.connectAs(t, "ann")
	completions := ann.subscribe("barge.v1.events.*.batch.completed")
	harness.RequireNoError(t, ann.Submit(ann.ctx, newBatch("submitted", "a")))
	batch := harness.Must(ann.WaitForKey(ann.ctx, "submitted"))(t)
	harness.AssertEqual(t, "the key", batch.KeyName, "ann")
	event := ann.nextMessage(completions)
	harness.AssertEqual(t, "the event", event.Subject, "barge.v1.events."+batch.ID+".batch.completed")
	harness.AssertEqual(t, "it has a cursor", event.Header.Get("Nats-Sequence") != "", true)
	harness.AssertEqual(t, "results", len(collectResults(t, ann.Results(ann.ctx, batch.ID))), 1)
	checkOwnStream(t, ann)
}
