package upstream

import (
	"context"
	"io"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/executor/internal/discovery"
	"github.com/barge/barge/executor/internal/upstream/driver"
	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/protocol/endpoint"
)

// ControlTokens is about how many tokens a control request uses at most.
const ControlTokens = 32

// controlFields has the fields of each endpoint's control request, other than the model, in the order in which they
// are tried. 16 is the least output limit that every API accepts. The cheapest image costs as much as a row, so that
// request lacks its prompt, and a server that says so is working.
var controlFields = map[string][]string{
	endpoint.Chat: {
		`"messages":[{"role":"user","content":"Say OK."}],"max_tokens":16`,
		`"messages":[{"role":"user","content":"Say OK."}],"max_completion_tokens":16`,
	},
	endpoint.Messages:    {`"messages":[{"role":"user","content":"Say OK."}],"max_tokens":16`},
	endpoint.Responses:   {`"input":"Say OK.","max_output_tokens":16`},
	endpoint.Completions: {`"prompt":"Say OK.","max_tokens":1`},
	endpoint.Embeddings:  {`"input":"OK"`},
	endpoint.Moderations: {`"input":"OK"`},
	endpoint.Images:      {`"n":1`},
	endpoint.ImageEdits:  {`"n":1`},
	endpoint.Rerank:      {`"query":"OK","documents":["OK"]`},
	endpoint.Score:       {`"text_1":"OK","text_2":"OK"`},
}

// ControlOutcome is the outcome of a control request.
type ControlOutcome struct {
	Outcome
	// IsNotServed is true if the server works, but does not offer the model on this endpoint.
	IsNotServed bool
	// IsInvalid is true if the server found fault with the request's content.
	IsInvalid bool
}

// BuildControlBodies returns the bodies of the smallest valid request for model. A server that rejects one may accept
// the next.
func BuildControlBodies(endpointPath, model string) (bodies [][]byte) {
	for _, fields := range controlFields[endpointPath] {
		body := gjson.AppendJSONString([]byte(`{"model":`), model)
		bodies = append(bodies, append(body, ","+fields+"}"...))
	}
	return bodies
}

// Control sends the smallest valid request for the endpoint and model of row, which contains nothing else of row. If
// it fails, the server is at fault.
func (c *Client) Control(ctx context.Context, destination discovery.Endpoint, row *Request) ControlOutcome {
	request := Request{Endpoint: row.Endpoint, Model: row.UpstreamModel, UpstreamModel: row.UpstreamModel}
	control := ControlOutcome{Kind: Unsent}
	for _, body := range BuildControlBodies(row.Endpoint, row.UpstreamModel) {
		request.Body = body
		control.Outcome = c.Call(ctx, destination, &request)
		if control.Kind != Rejected || !driver.NamesTokenLimit(control.Cause.Message) {
			break
		}
	}
	if control.Kind != Rejected {
		return control
	}
	status := control.Response.Status
	failure := driver.Failure{Status: status, Error: protocol.ParseError(status, control.Response.Body)}
	failure.Model = row.UpstreamModel
	switch {
	case failure.MentionsBilling():
		control.Kind = OutOfCredit
	case failure.IsModelNotServed(),
		status == http.StatusNotFound && c.listsModels(ctx, c.getReplica(destination), &request):
		control.IsNotServed = true
	default:
		control.IsInvalid = failure.IsAboutContent()
	}
	return control
}

// listsModels reports whether a model server is behind the base URL, rather than a proxy without a backend.
func (c *Client) listsModels(ctx context.Context, replica *replica, row *Request) bool {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	request := ProviderRequest{Method: http.MethodGet, Route: "/v1/models"}
	response, _ := c.sendTo(ctx, replica.baseURL, replica.transport, row, request)
	if response == nil {
		return false
	}
	defer response.Close()
	body, _ := io.ReadAll(io.LimitReader(response, maxErrorBodyBytes)) // the start of the list suffices
	return gjson.GetBytes(body, "data.0.id").Exists()
}
