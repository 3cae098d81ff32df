package deploy

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/barge/barge/e2e/harness"
)

func TestNATSConfigurationsSyncEveryWriteAndRequirePasswords(t *testing.T) {
	for name, value := range map[string]string{
		"NATS_NAME": "one", "NATS_LISTEN": "127.0.0.1:4222", "NATS_STORE": "/var/lib/nats",
		"NATS_CLUSTER_LISTEN": "127.0.0.1:6222", "NATS_ROUTE_PASSWORD": "route-1",
		"NATS_ROUTES": "[nats://route:route-1@127.0.0.1:6222, nats://route:route-1@127.0.0.1:6223]",
	} {
		t.Setenv(name, value)
	}
	accounts := harness.Run(t, harness.Command{
		Args: []string{"nats-config"},
		Env:  []string{"BARGE_API_KEY=" + harness.Key, "BARGE_NATS_PASSWORD=password-of-the-test"},
	}).Stdout()
	parse := func(name string) *server.Options {
		path := harness.WriteFile(t, name, readDeployFile(t, "nats/"+name))
		harness.RequireNoError(
			t,
			os.WriteFile(filepath.Join(filepath.Dir(path), "barge-accounts.conf"), []byte(accounts), 0o600),
		)
		options, err := server.ProcessConfigFile(path)
		harness.RequireNoError(t, err)
		if !options.JetStream || !options.SyncAlways || len(options.Users) != 2 || options.NoAuthUser != "" {
			t.Errorf("%s: JetStream %t, syncs always %t, %d users, guest %q",
				name, options.JetStream, options.SyncAlways, len(options.Users), options.NoAuthUser)
		}
		return options
	}

	if host := parse("server.conf").Host; host != "127.0.0.1" {
		t.Errorf("the single server listens on %s", host)
	}
	if node := parse("cluster.conf"); node.Cluster.Password != "route-1" || len(node.Routes) != 2 {
		t.Errorf("a node has the password %q and the routes %v", node.Cluster.Password, node.Routes)
	}
}

func TestNATSChartValuesSyncEveryWrite(t *testing.T) {
	var values struct {
		Config struct {
			JetStream struct {
				Merge       map[string]string
				MemoryStore struct{ Enabled bool } `yaml:"memoryStore"`
			}
		}
	}
	decodeYAML(t, "nats/helm-values.yaml", &values)
	if store := values.Config.JetStream; store.Merge["sync_interval"] != "always" || !store.MemoryStore.Enabled {
		t.Errorf("JetStream has %+v", store)
	}
}
