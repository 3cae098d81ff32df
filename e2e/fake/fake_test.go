package fake_test

import (
	"encoding/json"
	"io"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/e2e/fake"
)

func postJSON(url, body string) (int, string, error) {
	response, err := http.Post(url, "application/json", strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	responseBody, err := io.ReadAll(response.Body)
	return response.StatusCode, string(responseBody), err
}

func formatChatBody(prompt string) string {
	return `{"model":"m","messages":[{"role":"user","content":"` + prompt + `"}]}`
}

func TestEveryEndpointRespondsWithRowID(t *testing.T) {
	u := fake.Start(t, fake.Options{})
	bodies := map[string]string{
		"/v1/chat/completions":                                 formatChatBody(`[[a\"b]]`),
		"/openai/deployments/d/chat/completions?api-version=1": formatChatBody(`[[a\"b]]`),
		"/v1/messages": `{"messages":[{"role":"user","content":"x"},` +
			`{"role":"user","content":[{"type":"text","text":"[[a\"b]]"}]}]}`,
		"/v1/responses":          `{"input":"hi [[a\"b]]"}`,
		"/v1/embeddings":         `{"input":["[[a\"b]]"]}`,
		"/v1/moderations":        `{"input":"[[a\"b]]"}`,
		"/v1/completions":        `{"prompt":"[[a\"b]] hi"}`,
		"/v1/images/generations": `{"prompt":"[[a\"b]]"}`,
	}
	for path, body := range bodies {
		status, responseBody, err := postJSON(u.Origin+path, body)
		if err != nil || status != 200 || !json.Valid([]byte(responseBody)) ||
			gjson.Get(responseBody, "id").Str != fake.ID(`a"b`) {
			t.Errorf("%s: %d %s %v", path, status, responseBody, err)
		}
	}
	if got := u.Calls(`a"b`); got != len(bodies) {
		t.Errorf("counted %d calls, expected %d", got, len(bodies))
	}
}

func TestDropClosesConnectionWithoutResponse(t *testing.T) {
	u := fake.Start(t, fake.Options{Script: fake.Always(fake.Reply{Drop: true})})
	if status, _, err := postJSON(u.URL+"/chat/completions", formatChatBody("a")); err == nil {
		t.Errorf("got status %d, expected a dropped connection", status)
	}
}

func TestCallsBeyondSlotsAreRejectedOrQueued(t *testing.T) {
	for queue, expected := range map[bool]fake.Stats{false: {Succeeded: 2, Rejected: 3}, true: {Succeeded: 5}} {
		release := make(chan struct{})
		u := fake.Start(t, fake.Options{Slots: 2, Queue: queue, Script: fake.Always(fake.Reply{Until: release})})
		var calls sync.WaitGroup
		for range 5 {
			calls.Go(func() { _, _, _ = postJSON(u.URL+"/chat/completions", formatChatBody("a")) })
		}
		for s := u.Stats(); s.Calls < 5 || s.Rejected < expected.Rejected; s = u.Stats() {
			runtime.Gosched()
		}
		close(release)
		calls.Wait()
		if got := u.Stats(); got.Succeeded != expected.Succeeded || got.Rejected != expected.Rejected {
			t.Errorf("queue %v: got %+v, expected %+v", queue, got, expected)
		}
	}
}

func TestCacheMissesDuringThePrefill(t *testing.T) {
	if hits := countCacheHits(t, fake.Options{CachedDocuments: 2, Prefill: time.Hour}, "a a"); hits != 0 {
		t.Errorf("got %d hits, expected none", hits)
	}
}

func TestCacheEvictsLeastRecentlyUsed(t *testing.T) {
	if hits := countCacheHits(t, fake.Options{CachedDocuments: 2}, "a b a c a b"); hits != 2 {
		t.Errorf("got %d hits, expected 2", hits)
	}
}

func countCacheHits(t *testing.T, options fake.Options, documents string) int {
	t.Helper()
	u := fake.Start(t, options)
	for document := range strings.FieldsSeq(documents) {
		if _, _, err := postJSON(u.URL+"/chat/completions", formatChatBody(document)); err != nil {
			t.Fatal(err)
		}
	}
	return u.Stats().CacheHits
}
