package upstream

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/barge/barge/executor/internal/discovery"
	"github.com/barge/barge/shared/config"
)

func TestGetSendsCredentialsOnlyToTheReplica(t *testing.T) {
	var (
		requests []string
		replica  discovery.Endpoint
	)
	redirect := func(w http.ResponseWriter, r *http.Request) {
		requests = append(requests, fmt.Sprintln(r.Method, r.URL, r.Header["Authorization"], r.Header["X-Team"]))
		http.Redirect(w, r, "/elsewhere", http.StatusFound)
	}
	client := newTestClient(t, redirect, func(u *config.Upstream) {
		u.BaseURLs[0] += "/team/v1"
		u.Headers = http.Header{"X-Team": {"research"}}
		replica.BaseURL = u.BaseURLs[0]
	})
	status, _, err := client.Get(t.Context(), replica, "/v1/loads?include=core")
	expected := []string{"GET /team/v1/loads?include=core [Bearer " + apiKey + "] [research]\n"}
	if status != http.StatusFound || err != nil || !slices.Equal(requests, expected) {
		t.Errorf("Get = %d, %v after the requests %q, expected the redirect itself after %q", status, err, requests, expected)
	}
}
