package natsapi_test

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
	"github.com/barge/barge/shared/client"
)

// startCluster starts three servers on the configuration in file.
func startCluster(t *testing.T, file string) (nodes []*server.Server) {
	// Each node needs a route at startup. The first node's route is a listener that never responds, and the others'
	// route is the first node.
	silent := harness.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	t.Cleanup(func() { _ = silent.Close() })
	route := silent.Addr()
	for i := range 3 {
		nodes = append(nodes, harness.StartNATS(t, func(o *server.Options) {
			*o = *harness.Must(server.ProcessConfigFile(file))(t)
			o.NoSigs = true
			o.NoLog = true
			o.ServerName = fmt.Sprint("node", i)
			o.StoreDir = t.TempDir()
			o.Cluster = server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: server.RANDOM_PORT}
			o.Routes = server.RoutesFromStr("nats://" + route.String())
		}))
		route = nodes[0].ClusterAddr()
	}
	return nodes
}

func TestCallersOnAnotherNodeOfACluster(t *testing.T) {
	t.Parallel()
	f := &fixture{
		upstream:       fake.Start(t, fake.Options{}),
		natsFile:       harness.WriteFile(t, "nats.conf", ""),
		storeDirectory: t.TempDir(),
	}
	f.configFile = harness.WriteFile(
		t,
		"barge.yaml",
		fmt.Sprintf("upstreams: {main: {base_url: %q}}\nnats: {replicas: 3}\n", f.upstream.URL)+workspacesConfig,
	)
	f.writeAccounts(t)
	nodes := startCluster(t, f.natsFile)
	f.Server = harness.Serve(t, harness.Options{
		Args: []string{
			"--config",
			f.configFile,
			"--nats",
			nodes[0].ClientURL(),
		},
		Env: []string{"BARGE_NATS_PASSWORD=" + servicePassword},
	})
	f.external = nodes[2]
	ann := f.connectAs(t, "ann")
	small := f.connectAs(t, "ci.small")
	bob := f.connectAs(t, "bob")
	live := ann.subscribe("barge.v1.events.*.batch.completed")
	for _, c := range []*keyClient{ann, bob} {
		harness.AssertEqual(
			t,
			"a duplicate",
			c.request("submit", formatOneRowBatch("m", "a"), "Nats-Msg-Id", "same").Get("duplicate").Bool(),
			false,
		)
		id := harness.Must(c.WaitForKey(c.ctx, "same"))(t).ID
		harness.AssertEqual(t, "its response text", collectResults(t, c.Results(c.ctx, id))[0].Text(), fake.ExpectedText("a"))
	}
	harness.AssertEqual(
		t,
		"an event",
		strings.Contains(ann.nextMessage(live).Subject, harness.Must(ann.Find(ann.ctx, "same"))(t).ID),
		true,
	)
	harness.RequireNoError(t, small.Submit(small.ctx, newBatch("not allowed", "a")))
	harness.AssertEqual(
		t,
		"a submit past the key's models",
		harness.Must(small.WaitForKey(small.ctx, "not allowed"))(t).Status,
		client.Failed,
	)
}
