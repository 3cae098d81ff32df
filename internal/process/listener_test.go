package process

import (
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/barge/barge/internal/tlsfiles"
)

func TestPortStaysOpenAfterProbeServerStops(t *testing.T) {
	listener, err := listenHTTP("127.0.0.1:0", &tlsfiles.Source{})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	client := &http.Client{Transport: &http.Transport{}, Timeout: 30 * time.Second}
	assertStatus := func(expected int) {
		t.Helper()
		response, err := client.Get("http://" + listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		_, _ = io.Copy(io.Discard, response.Body) // so that the client reuses the connection if it stays open
		if response.StatusCode != expected {
			t.Errorf("status is %d, expected %d", response.StatusCode, expected)
		}
	}

	listener.startProbeServer(http.HandlerFunc(respondStarting))
	assertStatus(http.StatusServiceUnavailable)
	listener.stopProbeServer()

	successor := &http.Server{Handler: http.NotFoundHandler()}
	defer successor.Close()
	go func() { _ = successor.Serve(listener) }()
	assertStatus(http.StatusNotFound)
}
