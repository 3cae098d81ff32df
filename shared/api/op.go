// Package api declares Barge's operations and their JSON. Each operation has one
// implementation, in the service that owns it; HTTP, NATS, the CLI and the panel
// all call that one.
package api

import (
	"context"
	"encoding/json/v2"
	"errors"
	"io"
	"log/slog"
	"net/http"

	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel/propagation"

	"github.com/barge/barge/shared/audit"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/natsutil"
	"github.com/barge/barge/shared/panics"
	"github.com/barge/barge/shared/rpc"
)

// Op is an operation with its request and reply types.
type Op[Request, Reply any] struct{ Name string }

type envelope[Request any] struct {
	Caller  Caller       `json:"caller"`
	Origin  audit.Origin `json:"origin,omitzero"`
	Request *Request     `json:"request"`
}

func (op Op[Request, Reply]) getSubject() string { return bus.SubjectPrefix + "ops." + op.Name }

// Call runs the operation. AsError converts any error to the one to show a user.
func (op Op[Request, Reply]) Call(
	ctx context.Context, client *rpc.Client, caller Caller, request Request,
) (*Reply, error) {
	return op.Send(ctx, client, caller, &request, nil)
}

// Send runs an operation that takes a body. Until body has returned io.EOF it
// may still fill in request, as it must for form fields that follow a file.
func (op Op[Request, Reply]) Send(
	ctx context.Context, client *rpc.Client, caller Caller, request *Request, body io.Reader,
) (*Reply, error) {
	header := nats.Header{}
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(header))
	rpcReply, err := client.Call(ctx, rpc.Request{
		Subject: op.getSubject(),
		Header:  header,
		Encode: func() ([]byte, error) {
			return natsutil.Encode(envelope[Request]{Caller: caller, Origin: audit.GetOrigin(ctx), Request: request})
		},
		Body: body,
	})
	if err != nil {
		return nil, err
	}
	if rpcReply.Failed {
		failure := &Error{}
		if err := json.Unmarshal(rpcReply.Data, failure); err != nil {
			return nil, err
		}
		return nil, failure
	}
	reply := new(Reply)
	return reply, json.Unmarshal(rpcReply.Data, reply)
}

// Handler implements an operation. Request has its final value once body has
// returned io.EOF.
type Handler[Request, Reply any] func(
	ctx context.Context, caller Caller, request *Request, body io.Reader,
) (*Reply, error)

// WithoutBody adapts a function that reads no body to a Handler.
func WithoutBody[Request, Reply any](
	handle func(context.Context, Caller, *Request) (*Reply, error),
) Handler[Request, Reply] {
	return func(ctx context.Context, caller Caller, request *Request, _ io.Reader) (*Reply, error) {
		return handle(ctx, caller, request)
	}
}

// Serve registers handle as the operation's implementation on server. It logs changes and server errors to log.
func (op Op[Request, Reply]) Serve(server *rpc.Server, log *slog.Logger, handle Handler[Request, Reply]) {
	server.Handle(op.getSubject(), func(ctx context.Context, in *rpc.Incoming) rpc.Reply {
		ctx = propagation.TraceContext{}.Extract(ctx, propagation.HeaderCarrier(in.Header))
		var received envelope[Request]
		data, err := invokeHandler(ctx, in, &received, handle)
		if err == nil {
			auditOperation(audit.WithOrigin(ctx, received.Origin), log, op.Name, received.Caller, data)
			return rpc.Reply{Data: data}
		}
		failure := AsError(err)
		if failure.Status >= http.StatusInternalServerError {
			log.ErrorContext(ctx, "operation failed", "operation", op.Name,
				"key_name", received.Caller.Key, "request_id", received.Origin.RequestID, "error", err)
		}
		data, _ = natsutil.Encode(failure) // strings and numbers always encode
		return rpc.Reply{Data: data, Failed: true}
	})
}

// invokeHandler decodes in into received, and returns the JSON of handle's reply.
func invokeHandler[Request, Reply any](
	ctx context.Context, in *rpc.Incoming, received *envelope[Request], handle Handler[Request, Reply],
) (_ []byte, err error) {
	defer panics.Recover(&err)
	received.Request = new(Request)
	body := &trailerDecodingBody[Request]{in: in, envelope: received}
	if err := json.Unmarshal(in.Request, received); err != nil {
		return nil, err
	}
	reply, err := handle(ctx, received.Caller, received.Request, body)
	if err != nil {
		return nil, err
	}
	return natsutil.Encode(reply)
}

// trailerDecodingBody decodes the request again when the body ends.
type trailerDecodingBody[Request any] struct {
	in       *rpc.Incoming
	envelope *envelope[Request]
	hasEnded bool
}

func (b *trailerDecodingBody[Request]) Read(p []byte) (int, error) {
	n, err := b.in.Read(p)
	if errors.Is(err, io.EOF) && !b.hasEnded {
		b.hasEnded = true
		if err := json.Unmarshal(b.in.Request, b.envelope); err != nil {
			return n, err
		}
	}
	return n, err
}
