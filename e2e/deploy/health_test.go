package deploy

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/barge/barge/e2e/harness"
)

// awaitHealth repeats `barge health` until it exits with status and prints output, since one probe times out
// within seconds.
func awaitHealth(t *testing.T, url string, status int, output string) {
	t.Helper()
	harness.WaitUntil(t, fmt.Sprintf("status %d and %q", status, output), func() bool {
		probe := harness.Run(t, harness.Command{Args: []string{"health", "--server", url}})
		return probe.Wait() == status && strings.Contains(probe.Stdout()+probe.Stderr(), output)
	})
}

func TestHealthFollowsAServer(t *testing.T) {
	t.Parallel()
	nats := harness.StartNATS(t)
	server := harness.Serve(t, harness.Options{Args: []string{"--nats", nats.ClientURL(), "--services", "scheduler"}})
	awaitHealth(t, server.URL, 0, "ready")
	nats.Shutdown()
	awaitHealth(t, server.URL, 1, "not ready")
}

func TestHealthOfOtherServers(t *testing.T) {
	t.Parallel()
	newTextHandler := func(text string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, text) }
	}
	secured := httptest.NewTLSServer(newTextHandler("ready"))
	defer secured.Close()
	awaitHealth(t, secured.URL, 0, "ready")

	otherServer := httptest.NewServer(newTextHandler("<html>"))
	defer otherServer.Close()
	awaitHealth(t, otherServer.URL, 1, "not as Barge does")

	silent := httptest.NewServer(
		http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }),
	)
	defer silent.Close()
	awaitHealth(t, silent.URL, 1, "no response")
}
