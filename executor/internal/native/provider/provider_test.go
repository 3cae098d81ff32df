package provider

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/protocol/endpoint"
)

func TestNewSelectsTheAPIOfEachProtocol(t *testing.T) {
	const openAIRow = `{"custom_id":"a","method":"POST","url":"%s","body":{}}` + "\n"
	for _, test := range []struct {
		upstreamType             config.UpstreamType
		apiVersion               string
		expectedURI, expectedRow string
	}{
		{config.TypeOpenAI, "", "/v1/batches/b1", fmt.Sprintf(openAIRow, "/v1/embeddings")},
		{config.TypeAzure, "", "/openai/v1/batches/b1", fmt.Sprintf(openAIRow, "/v1/embeddings")},
		{config.TypeAzure, "1", "/openai/batches/b1?api-version=1", fmt.Sprintf(openAIRow, "/embeddings")},
		{config.TypeAnthropic, "", "/v1/messages/batches/b1", `{"custom_id":"a","params":{}}`},
	} {
		t.Run(test.expectedURI, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.RequestURI != test.expectedURI {
					t.Errorf("URI is %s", r.RequestURI)
				}
				fmt.Fprint(w, `{"id":"b1","status":"completed","processing_status":"ended"}`)
			}))
			defer server.Close()
			settings := config.NewUpstream("u", test.upstreamType, server.URL+"/v1")
			settings.APIVersion = test.apiVersion
			client := upstream.NewClient(settings, 1000)
			defer client.Close()
			api := New(client, settings, upstream.Request{Endpoint: endpoint.Chat}, 1000)

			if batch, err := api.Get(t.Context(), "b1"); err != nil || !batch.Ended {
				t.Errorf("Get returned %+v, %v; expected an ended batch", batch, err)
			}
			if row := api.AppendRow(nil, true, "a", endpoint.Embeddings, []byte("{}")); string(row) != test.expectedRow {
				t.Errorf("row is %q, expected %q", row, test.expectedRow)
			}
		})
	}
}
