package gateway

import (
	"context"
	"io"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/barge/barge/shared/api"
)

func TestEveryAuthenticatedRouteRejectsUndeclaredInput(t *testing.T) {
	f := startGateway(t)
	routeCount := 0
	for path, methods := range f.getOpenAPIDocument().Get("paths").Map() {
		path = strings.NewReplacer("{", "", "}", "").Replace(path)
		for method, operation := range methods.Map() {
			if operation.Get("security.#").Int() == 0 {
				continue
			}
			routeCount++
			method = strings.ToUpper(method)
			responses := []httpResponse{f.sendRequest(method, path+"?misspelled=1", "")}
			if method == http.MethodPost && !operation.Get("requestBody").Exists() {
				responses = append(responses, f.sendRequest(method, path, `{"misspelled":1}`))
				responses = append(responses, f.sendRequest(method, path, `{"id":"misspelled"}`))
			}
			for _, got := range responses {
				if got.status != http.StatusBadRequest || !strings.Contains(got.get("error.message"), "misspelled") {
					t.Errorf("%s %s: got %v, expected 400 naming the parameter", method, path, got)
				}
			}
		}
	}
	f.assertEqual("whether routes were checked", routeCount > 30, true)
	f.assertEqual("a probe's status", f.sendRequest("GET", "/healthz?verbose=1", "").status, http.StatusOK)
}

func TestInvalidQueryNamesItsParameter(t *testing.T) {
	f := startGateway(t)
	for query, param := range map[string]string{
		"metadata=a":                   "metadata",
		"metadata.name=a":              "metadata.name",
		"metadata[]=a":                 "metadata[]",
		"metadata[name=a":              "metadata[name",
		"metadata[name][]=a":           "metadata[name][]",
		"metadata[a]=1&metadata[a]=2":  "metadata[a]",
		"status=failed&status=expired": "status",
		"key_name=":                    "key_name",
		"template_id":                  "template_id",
		"key_name=100%":                "key_name",
		"key_name=%ff":                 "key_name",
		"Status=failed":                "Status",
		"after_id=batch_1":             "after_id",
	} {
		got := f.sendRequest("GET", "/v1/batches?"+query, "")
		f.assertError(got, http.StatusBadRequest, "invalid_value")
		f.assertEqual(query, got.get("error.param"), param)
	}
	for _, path := range []string{"/v1/uploads", "/v1/uploads/u/complete"} {
		f.assertEqual(path, f.sendRequest("POST", path, `{"md_5":"a"}`).get("error.param"), "md_5")
	}
}

func TestListQueryIsDecoded(t *testing.T) {
	f := startGateway(t)
	requests := make(chan *api.ListBatchesRequest, 1)
	f.stubOperation(api.ListBatches, func(
		_ context.Context, _ api.Caller, request *api.ListBatchesRequest, _ io.Reader,
	) (*api.List[api.Batch], error) {
		requests <- request
		return &api.List[api.Batch]{}, nil
	})
	const clientParams = "beta=true&api-version=2024-10-21&api-version=preview&after=&limit="
	const filters = "key_name=ci&key_name=ci&metadata%5Ba+b%5D=%C3%A9%26%3D;&metadata[empty]=&metadata[x[0]]=1"
	if got := f.sendRequest("GET", "/v1/batches?"+clientParams+"&"+filters, ""); got.status != http.StatusOK {
		t.Fatalf("got %v, expected 200", got)
	}
	request := <-requests
	expected := map[string]string{"a b": "é&=;", "empty": "", "x[0]": "1"}
	if request.KeyName != "ci" || !maps.Equal(request.Metadata, expected) {
		t.Errorf("got %+v, expected key_name ci and metadata %v", request, expected)
	}
	described := f.getOpenAPIDocument().
		Get(`paths./v1/batches.get.parameters.#(name=="metadata").[style,explode,schema.type]`)
	f.assertEqual("metadata in the OpenAPI document", described.Raw, `["deepObject",true,"object"]`)
}
