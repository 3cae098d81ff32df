package streaming_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/barge/barge/e2e/harness"
)

const nginxConfig = `
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
  access_log off;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  server {
    listen %s;
    if ($http_x_team != research) { return 403; }
    location / { proxy_pass %s; proxy_read_timeout %dms; }
  }
}`

const readTimeout = 2 * time.Second

// startNginx returns the origin of a proxy for upstreamURL.
func startNginx(t *testing.T, upstreamURL string) string {
	if _, err := exec.LookPath("nginx"); err != nil {
		harness.SkipOutsideCI(t, "nginx is not installed")
	}
	address := harness.ReserveAddress(t)
	path := harness.WriteFile(t, "nginx.conf", fmt.Sprintf(nginxConfig, address, upstreamURL, readTimeout.Milliseconds()))
	command := exec.CommandContext(t.Context(), "nginx", "-p", filepath.Dir(path), "-c", path, "-e", "stderr")
	command.Stderr = t.Output()
	harness.RequireNoError(t, command.Start())
	t.Cleanup(func() { _ = command.Wait() }) // it is killed
	harness.WaitUntil(t, "nginx to listen", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return "http://" + address
}

// respondSlowly never completes a plain call, and ends a stream only after readTimeout.
func respondSlowly(w http.ResponseWriter, r *http.Request) {
	g, isStreamed := readGeneration(r)
	if !isStreamed {
		<-r.Context().Done()
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for startedAt := time.Now(); time.Since(startedAt) < readTimeout*5/4; time.Sleep(readTimeout / 40) {
		fmt.Fprint(w, ": waiting\n\n")
		_ = http.NewResponseController(w).Flush()
	}
	g.writeResponse(w, true)
}

func TestCallsThatNginxCutsAreStreamedInTheirFirstAttempt(t *testing.T) {
	t.Parallel()
	upstream := httptest.NewServer(http.HandlerFunc(respondSlowly))
	t.Cleanup(upstream.Close)
	server := harness.Serve(t, harness.Options{
		Upstream: startNginx(t, upstream.URL) + "/v1", Args: []string{"--upstream-header", "X-Team: research"},
	})
	result := runSeeds(server, harness.Chat, harness.Model, 1)[0]
	assertSameJSON(t, "the response", result.Body.Raw, generate(harness.Chat, 0).plain)
	harness.AssertEqual(t, "attempts", result.Get("generation.attempts").Int(), 1)
}
