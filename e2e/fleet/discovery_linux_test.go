package fleet

import (
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func TestDNSDiscovery(t *testing.T) {
	t.Parallel()
	if !harness.IsInUserNamespace() {
		harness.RerunInUserNamespace(t, syscall.CLONE_NEWNET)
		return
	}
	dns := startDNSServer(t)
	for name, test := range map[string]func(*testing.T, *dnsServer){
		"a pool grows from zero and loses half its replicas": testPoolChanges,
		"calls finish on a removed replica":                  testRemovedReplica,
		"TLS and Host keep the name over IPv6":               testHostName,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, dns)
		})
	}
}

// servePool starts Barge with the upstream gpu, which is discovered at host.
func servePool(t *testing.T, host, settings string) *harness.Server {
	return harness.Serve(t, harness.Options{Config: fmt.Sprintf(`
upstreams: {gpu: {base_url: "http://user:s3cret@%s:8000/v1", discovery: dns, %s}}
admin_keys: [{name: admin, key: %s}]`, host, settings, adminKey)})
}

func testPoolChanges(t *testing.T, dns *dnsServer) {
	const name = "pool.cluster.test"
	server := servePool(t, "pool", "")
	ids := harness.IDs("row", 400)
	id := server.Submit(harness.Lines(harness.Model, ids...)).ID
	harness.AssertContains(t, "waiting.message", server.AwaitWaiting(id, "upstream_down").Waiting.Message, "no address")
	awaitBacklog(t, "gpu", "running", len(ids), server)

	// The calls are slow, so that some are in flight when their replica stops.
	slowReply := fake.Always(fake.Reply{Delay: 500 * time.Millisecond})
	addresses := []string{"127.0.1.1", "127.0.1.2", "127.0.1.3", "127.0.1.4"}
	var replicas []*fake.Upstream
	for _, address := range addresses {
		replicas = append(replicas, fake.Start(t, fake.Options{Addr: address + ":8000", Script: slowReply}))
	}
	dns.setAddresses(name, append(addresses, "::1")...)
	for _, replica := range replicas {
		awaitCall(t, replica)
	}
	for _, replica := range replicas[:2] { // DNS still lists them
		replica.Close()
	}
	for _, replica := range replicas[2:] {
		replica.SetScript(nil)
	}
	server.CheckSucceeded(id, ids)

	awaitPool(t, server, "max_concurrency", "8192")
	env := []string{"BARGE_URL=" + server.URL, "BARGE_API_KEY=" + adminKey}
	table := harness.Run(t, harness.Command{Args: []string{"upstreams"}, Env: env}).Stdout()
	harness.AssertContains(t, "the table", table, "http://127.0.1.1:8000/v1", "http://127.0.1.4:8000/v1")
	harness.AssertNotContains(t, "the table", table, "::1")
	harness.AssertNotContains(t, "the table and the log", table+server.Stderr(), "s3cret")

	dns.setRecords(name, dnsRecords{isFailing: true})
	harness.WaitUntil(t, "a failed lookup", func() bool { return strings.Contains(server.Stderr(), "lookup failed") })
	server.RunBatch(harness.Model, harness.IDs("later", 20)...)
}

func testRemovedReplica(t *testing.T, dns *dnsServer) {
	const name = "rolling.cluster.test"
	release := make(chan struct{})
	oldReplica := fake.Start(t, fake.Options{Addr: "127.0.2.1:8000", Script: fake.Always(fake.Reply{Until: release})})
	newReplica := fake.Start(t, fake.Options{Addr: "127.0.2.2:8000"})
	dns.setAddresses(name, "127.0.2.1")
	server := servePool(t, name, "max_concurrency: 3")
	id := server.Submit(harness.Lines(harness.Model, "first")).ID
	awaitCall(t, oldReplica)

	dns.setAddresses(name, "127.0.2.2")
	awaitPool(t, server, "replicas.#.state", `["removed","idle"]`)
	server.RunBatch(harness.Model, harness.IDs("later", 20)...)
	close(release)
	server.CheckSucceeded(id, []string{"first"})
	harness.AssertEqual(t, "calls to the old replica", oldReplica.Stats().Calls, 1)
	harness.AssertEqual(t, "calls to the new replica", newReplica.Stats().Calls, 20)
	awaitPool(t, server, "replicas.#.address", `["http://127.0.2.2:8000/v1"]`)
	harness.AssertEqual(t, "max_concurrency", getPool(server).Get("max_concurrency").Int(), 3)
}

func testHostName(t *testing.T, dns *dnsServer) {
	const name = "pool.example.com" // which httptest's certificate covers
	dns.setAddresses(name, "::1")
	model := fake.Start(t, fake.Options{})
	replica := &httptest.Server{Listener: harness.Must(net.Listen("tcp", "[::1]:8443"))(t)}
	replica.Config = &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		harness.AssertEqual(t, "Host", r.Host, name+":8443")
		harness.AssertEqual(t, "TLS server name", r.TLS.ServerName, name)
		model.ServeHTTP(w, r)
	})}
	replica.StartTLS()
	t.Cleanup(replica.Close)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: replica.Certificate().Raw})

	run := harness.Run(t, harness.Command{
		Args: []string{"run", "-", "--upstream", "https://" + name + ":8443/v1", "--discovery", "dns"},
		Env: []string{
			"SSL_CERT_FILE=" + harness.WriteFile(t, "ca.pem", string(certificate)),
			"HTTPS_PROXY=http://" + harness.ReserveAddress(t),
		},
		Stdin: strings.NewReader(harness.Lines(harness.Model, "a", "b")),
	})
	harness.AssertEqual(t, "exit status", run.Wait(), 0)
	harness.AssertContains(t, "the results", run.Stdout(), fake.ExpectedText("a"), fake.ExpectedText("b"))
}
