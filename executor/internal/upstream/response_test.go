package upstream

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/protocol/endpoint"
)

func TestCallClassifiesResponses(t *testing.T) {
	for _, test := range []struct {
		status   int
		body     string
		expected Kind
	}{
		{200, `{"error":null,"choices":[{"message":{"content":"ok"}}]}`, Succeeded},
		{200, `{"error":null}`, ServerError},
		{200, `{"choices":[{"error":{"message":"bad key ` + apiKey + `"}}]}`, ServerError},
		{200, `{"error":{"message":"the provider failed"}}`, ServerError},
		{200, `[]`, ServerError},
		{200, `{}{}`, ServerError},
		{200, ``, ServerError},
		{200, `{"a":"` + strings.Repeat("a", 5000) + `"}`, Unusable},
		{307, ``, Rejected},
		{400, `{"error":{"code":400,"type":"exceed_context_size_error"}}`, Rejected},
		{400, `{"error":{"message":"You have reached your specified API usage limits."}}`, OutOfCredit},
		{400, `{"error":{"message":"` + strings.Repeat("the row said ", 9) + `my credit balance is too low"}}`, Rejected},
		{401, `{"error":{"message":"Incorrect API key provided: ` + apiKey + `"}}`, Unauthorized},
		{401, `{"error":{"message":"key not allowed to access model. Tried m"}}`, Rejected},
		{402, ``, OutOfCredit},
		{403, `<html><title>Blocked</title></html>`, Forbidden},
		{403, `{"error":{"code":"model_not_found"}}`, Rejected},
		{404, `not found`, Rejected},
		{429, `{"error":{"code":"rate_limit_exceeded"}}`, RateLimited},
		{429, `{"error":{"type":"insufficient_quota"}}`, OutOfCredit},
		{
			429, `{"type":"error","error":{"type":"rate_limit_error",` +
				`"details":{"error_code":"enforced_spend_limit_reached"}}}`, OutOfCredit,
		},
		{429, `{"error":{"message":"Request too large for m on tokens per min"}}`, Rejected},
		{500, `oops`, ServerError},
		{501, `{"error":{"message":"This server does not support embeddings"}}`, Rejected},
		{502, ``, ConnectionLost},
		{529, ``, Overloaded},
	} {
		var callCount atomic.Int32
		outcome := newTestClient(t, func(w http.ResponseWriter, _ *http.Request) {
			callCount.Add(1)
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(test.status)
			fmt.Fprint(w, test.body)
		}, nil).callBaseURL(t.Context(), newRow(endpoint.Chat))
		switch {
		case outcome.Kind != test.expected || callCount.Load() != 1:
			t.Errorf("%d %.60s: kind %d after %d calls, expected %d",
				test.status, test.body, outcome.Kind, callCount.Load(), test.expected)
		case outcome.Response.Status != 0 && !gjson.ValidBytes(outcome.Response.Body),
			(outcome.Kind == Succeeded) != (outcome.Cause.Code == ""):
			t.Errorf("%d %.60s: body %s, cause %v", test.status, test.body, outcome.Response.Body, outcome.Cause)
		case strings.Contains(outcome.Cause.Message+string(outcome.Response.Body), apiKey):
			t.Errorf("the key leaked: %v", outcome.Cause)
		}
	}
}

func TestShouldRetryHeaderOverridesStatus(t *testing.T) {
	for _, test := range []struct {
		status      int
		shouldRetry string
		expected    Kind
	}{
		{500, "false", Rejected},
		{400, "true", ServerError},
		{429, "false", RateLimited},
	} {
		client := newTestClient(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Should-Retry", test.shouldRetry)
			w.WriteHeader(test.status)
		}, nil)
		if kind := client.callBaseURL(t.Context(), newRow(endpoint.Chat)).Kind; kind != test.expected {
			t.Errorf("%+v: kind is %d", test, kind)
		}
	}
}
