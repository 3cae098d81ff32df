// Package reuse finds the rows that need no call: those whose request has a result in an earlier output, and those
// that repeat an earlier row of their batch. The server and `barge run` both use it.
package reuse

import (
	"bytes"
	"context"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/blob"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/protocol/endpoint"
	"github.com/barge/barge/shared/rows"
)

// Batch is the rows for which results are sought.
type Batch struct {
	Config   *config.Config
	Endpoint string
	Dedupe   batch.Dedupe
	// ForEachLine visits the batch line of every row, in order. It may be called several times.
	ForEachLine func(visit func(line []byte) error) error
}

// OpenBatch returns the Batch of a record whose rows are stored in blobs.
func OpenBatch(ctx context.Context, blobs *blob.Store, cfg *config.Config, record *batch.Record) Batch {
	forEachLine := func(visit func(line []byte) error) error {
		reader := blobs.OpenRows(ctx, record.Lines)
		for row := 1; row <= record.Total; row++ {
			line, _, err := reader.Read(row)
			if err != nil {
				return err
			}
			if err := visit(line); err != nil {
				return err
			}
		}
		return nil
	}
	return Batch{Config: cfg, Endpoint: record.Endpoint, Dedupe: record.Dedupe, ForEachLine: forEachLine}
}

// Request is a row as its route would send it now. It is valid only during the call that receives it.
type Request struct {
	Row   int
	Line  rows.Line
	Route config.Route

	url         string
	dedupe      batch.Dedupe
	reusedUsage batch.Usage // of the call whose result Index.Match has found
	routeHash   string
}

// ForEachRequest visits the rows that could be sent, in order.
func (b Batch) ForEachRequest(visit func(*Request) error) error {
	request := Request{url: b.Endpoint, dedupe: b.Dedupe}
	return b.ForEachLine(func(line []byte) error {
		request.Row++
		request.Line = rows.ParseLine(line)
		model := request.Line.Model
		if model != request.Route.Model {
			request.Route, _ = b.Config.Route(model)
			request.routeHash = request.Route.Hash(model)
		}
		if request.Line.Skipped || model == "" || request.Route.Upstream == nil {
			return nil
		}
		return visit(&request)
	})
}

// getParameter returns a member of the body that is sent: extra_body replaces the row's own.
func (r *Request) getParameter(name string) gjson.Result {
	for _, body := range [...][]byte{r.Route.Upstream.ExtraBody, r.Line.Body} {
		if !bytes.Contains(body, []byte(name)) { // much faster than parsing
			continue
		}
		if value := gjson.GetBytes(body, name); value.Exists() {
			return value
		}
	}
	return gjson.Result{}
}

// canShareResult reports whether the request may have the same response as an identical one.
func (r *Request) canShareResult() bool {
	return r.dedupe == batch.DedupeAll || r.dedupe != batch.DedupeOff && r.isDeterministic()
}

// isDeterministic reports whether a second call would give the same response, and have no other effect.
func (r *Request) isDeterministic() bool {
	switch {
	case r.url == endpoint.Embeddings || r.url == endpoint.Moderations:
		return true
	case endpoint.ReturnsImages(r.url) || r.Route.Upstream.Sampling == "drop": // the temperature may not be sent
		return false
	}
	temperature := r.getParameter("temperature")
	return temperature.Type == gjson.Number && temperature.Num == 0 && !r.usesProviderState()
}

// statefulParameters make a call read or change state at the provider, unless they are null or false.
var statefulParameters = [...]string{"store", "conversation", "container", "mcp_servers", "web_search_options"}

// usesProviderState reports whether the request has one of statefulParameters, or a tool that is not a function of
// the caller's.
func (r *Request) usesProviderState() bool {
	for _, name := range statefulParameters {
		if valueType := r.getParameter(name).Type; valueType != gjson.Null && valueType != gjson.False {
			return true
		}
	}
	return protocol.HasHostedTool(r.getParameter("tools"))
}
