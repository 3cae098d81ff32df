//go:build unix

package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/barge/barge/e2e/harness"
)

// nodeConfigVariable, if set, makes the test binary run a NATS server with the configuration file that it names.
const nodeConfigVariable = "BARGE_E2E_NATS_CONFIG"

// runNode prints the server's addresses, and returns once standard input is closed.
func runNode(file string) error {
	options, err := server.ProcessConfigFile(file)
	if err != nil {
		return err
	}
	nats, err := server.NewServer(options)
	if err != nil {
		return err
	}
	nats.ConfigureLogger()
	nats.Start()
	if !nats.ReadyForConnections(harness.WaitTimeout) {
		return errors.New("the NATS server did not start")
	}
	fmt.Println(nats.Addr(), nats.ClusterAddr(), nats.MonitorAddr())
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

// The advertised address accepts no route, so every route goes through a faultProxy.
const nodeConfig = `server_name: %s
listen: "127.0.0.1:-1"
http: "127.0.0.1:-1"
log_file: %q
jetstream {store_dir: %q}
cluster {name: test, listen: "127.0.0.1:-1", advertise: %q, no_advertise: true, routes: [%s]}
`

type addresses struct{ client, route, monitor string }

// A node is a NATS server with default settings, in its own process.
type node struct {
	t                            *testing.T
	name, config, storeDirectory string
	routes                       faultProxies // outgoing and incoming
	cmd                          *exec.Cmd
	addresses                    atomic.Pointer[addresses]
}

type nodes []*node

// newNodes configures three nodes without starting them.
func newNodes(t *testing.T) (all nodes) {
	for i := range 3 {
		n := &node{t: t, name: fmt.Sprint("nats", i), storeDirectory: t.TempDir()}
		n.addresses.Store(&addresses{})
		all = append(all, n)
	}
	deadEnd := newFaultProxy(t, func() string { return "" })
	for _, from := range all {
		var urls []string
		for _, to := range all {
			if to != from {
				route := newFaultProxy(t, func() string { return to.addresses.Load().route })
				from.routes = append(from.routes, route)
				to.routes = append(to.routes, route)
				urls = append(urls, harness.Quote(route.url()))
			}
		}
		log := filepath.Join(cmp.Or(*logDir, t.TempDir()), from.name+".log")
		from.config = harness.WriteFile(
			t,
			"nats.conf",
			fmt.Sprintf(nodeConfig, from.name, log, from.storeDirectory, deadEnd.Addr(), strings.Join(urls, ",")),
		)
		t.Cleanup(func() { from.stop(syscall.SIGKILL) })
	}
	return all
}

func (n *node) start() {
	n.cmd = exec.Command(harness.Must(os.Executable())(n.t))
	n.cmd.Env = []string{nodeConfigVariable + "=" + n.config, "GORACE=atexit_sleep_ms=0"}
	n.cmd.Stderr = os.Stderr
	harness.Must(n.cmd.StdinPipe())(n.t)
	output := harness.Must(n.cmd.StdoutPipe())(n.t)
	harness.RequireNoError(n.t, n.cmd.Start())
	var listening addresses
	harness.Must(fmt.Fscanln(output, &listening.client, &listening.route, &listening.monitor))(n.t)
	n.addresses.Store(&listening)
}

func (n *node) signal(signal os.Signal) { harness.RequireNoError(n.t, n.cmd.Process.Signal(signal)) }

func (n *node) stop(signal os.Signal) {
	n.addresses.Store(&addresses{})
	if n.cmd != nil {
		_ = n.cmd.Process.Signal(signal)
		_ = n.cmd.Wait() // it ends by the signal
		n.cmd = nil
	}
}

func (all nodes) start() {
	for _, n := range all {
		n.start()
	}
}

// newClientProxies returns a new proxy for each node, and their URLs as a value for --nats.
func (all nodes) newClientProxies() (proxies faultProxies, urls string) {
	for _, n := range all {
		proxy := newFaultProxy(n.t, func() string { return n.addresses.Load().client })
		proxies = append(proxies, proxy)
		urls += "," + proxy.url()
	}
	return proxies, urls[1:]
}

// awaitHealthy waits until every node has caught up with every stream.
func (all nodes) awaitHealthy() {
	client := http.Client{Timeout: 5 * time.Second}
	for _, n := range all {
		harness.WaitUntil(n.t, n.name+" to catch up", func() bool {
			response, err := client.Get("http://" + n.addresses.Load().monitor + "/healthz")
			return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
		})
	}
}
