package upstream

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/rows"
)

func sendControl(t *testing.T, handler http.HandlerFunc) ControlOutcome {
	client := newTestClient(t, handler, nil)
	return client.Control(t.Context(), client.getBaseEndpoint(), newRow(rows.DefaultEndpoint))
}

func TestEveryEndpointHasControlRequest(t *testing.T) {
	const model = `a "quoted" model`
	for _, endpointPath := range rows.Endpoints {
		bodies := BuildControlBodies(endpointPath, model)
		if len(bodies) == 0 {
			t.Errorf("%s has no control request", endpointPath)
		}
		for _, body := range bodies {
			if !gjson.ValidBytes(body) || gjson.GetBytes(body, "model").Str != model {
				t.Errorf("the control request for %s is %s", endpointPath, body)
			}
		}
	}
}

func TestControlRequestUsesTheAcceptedTokenLimitAndNoTextOfTheRow(t *testing.T) {
	actual := sendControl(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch {
		case strings.Contains(string(body), "hi there"):
			t.Errorf("the control request quotes the row: %s", body)
		case gjson.GetBytes(body, "max_tokens").Exists():
			http.Error(w, `{"error":{"message":"Unsupported parameter: 'max_tokens'."}}`, http.StatusBadRequest)
		default:
			fmt.Fprint(w, `{"choices":[{"message":{"content":""},"finish_reason":"length"}]}`)
		}
	})
	if actual.Kind != Succeeded {
		t.Errorf("the outcome is %+v", actual)
	}
}

func TestRejectionOfControlRequestIsRefined(t *testing.T) {
	relayed := "litellm.BadRequestError: " + strings.Repeat("AnthropicException - ", 4)
	for _, test := range []struct {
		status       int
		message      string
		listsModels  bool
		expectedKind Kind
		isNotServed  bool
	}{
		{status: 404, message: "404 page not found", expectedKind: Rejected},
		{status: 404, message: "Not Found", listsModels: true, expectedKind: Rejected, isNotServed: true},
		{status: 404, message: "model: m", expectedKind: Rejected, isNotServed: true},
		{status: 400, message: "Invalid model name passed in model=m.", expectedKind: Rejected, isNotServed: true},
		{status: 501, message: "This server does not support embeddings.", expectedKind: Rejected, isNotServed: true},
		{status: 400, message: "This organization has been disabled.", listsModels: true, expectedKind: Rejected},
		{status: 400, message: relayed + "Your credit balance is too low. Model Group=m", expectedKind: OutOfCredit},
		{status: 401, message: "Invalid key. Received model_group=m", expectedKind: Unauthorized},
	} {
		actual := sendControl(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet && test.listsModels {
				fmt.Fprint(w, `{"data":[{"id":"other"}]}`)
				return
			}
			http.Error(w, fmt.Sprintf(`{"error":{"message":%q}}`, test.message), test.status)
		})
		if actual.Kind != test.expectedKind || actual.IsNotServed != test.isNotServed || actual.IsInvalid {
			t.Errorf("%d %s: got %+v", test.status, test.message, actual)
		}
	}
}
