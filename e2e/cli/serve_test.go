//go:build unix

package cli_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/e2e/harness"
)

func TestServeGeneratesKeyReloadsAndStops(t *testing.T) {
	f := newFixture(t)
	f.writeFile("barge.yaml", "")
	server := f.startCommand("serve --listen 127.0.0.1:0 --config barge.yaml")
	f.awaitStderr(server, "listening on")
	url := server.Origin()
	generatedKey := strings.TrimSpace(f.readFile("barge-data/api-key"))
	f.assertContains(server.Stderr(), "export BARGE_API_KEY=$(cat 'barge-data/api-key')")

	f.writeFile("barge.yaml", "admin_keys: [{name: oncall, key: admin-secret}]\nretension: 1d")
	server.Signal(syscall.SIGHUP)
	f.awaitStderr(server, "barge.yaml: line 2")
	f.useServer(url, generatedKey)
	f.runCommand(0, "list")
	harness.WaitUntil(t, "health", func() bool { return f.startCommand("health").Wait() == 0 })
	f.assertContains(server.Stderr(), url+"/; sign in with the key in barge-data/api-key")

	f.writeFile("barge.yaml", "admin_keys: [{name: oncall, key: admin-secret}]")
	server.Signal(syscall.SIGHUP)
	f.awaitStderr(server, "configuration reloaded")
	f.useServer(url, "admin-secret")
	f.runCommand(0, "upstreams")

	f.assertEqual("exit status", server.Stop(), 0)
	for line := range strings.Lines(server.Stderr()) {
		if !gjson.Valid(line) || strings.Contains(line, generatedKey) || strings.Contains(line, "admin-secret") {
			t.Errorf("a log line is not JSON, or holds a key: %s", line)
		}
	}
}
