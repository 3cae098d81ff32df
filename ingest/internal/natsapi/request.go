package natsapi

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"
	"go.opentelemetry.io/otel/propagation"

	"github.com/barge/barge/internal/natsserver/accounts"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/audit"
	"github.com/barge/barge/shared/buffer"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/natsutil"
	"github.com/barge/barge/shared/panics"
)

const (
	idempotencyHeader = "Idempotency-Key"
	requestIDHeader   = "X-Request-Id"
	// requestIDHeaderBytes bounds the headers of a successful reply.
	requestIDHeaderBytes = 64
	// envelopeReserveBytes is reserved in a reply, for headers and a page's own fields.
	envelopeReserveBytes = 4 << 10
)

// request is a caller's message, from request-reply or from a durable submit.
type request struct {
	caller api.Caller
	header http.Header
	body   []byte
}

// handler serves a request, and returns the body of the reply.
type handler func(context.Context, *request) ([]byte, error)

// canonicalizeHeader makes names match in any letter case, as they do over HTTP.
func canonicalizeHeader(header nats.Header) http.Header {
	canonical := http.Header{}
	for _, name := range slices.Sorted(maps.Keys(header)) { // so that every delivery has the same order
		for _, value := range header[name] {
			canonical.Add(name, value)
		}
	}
	return canonical
}

// authenticateAndHandle calls handle with the message's sender and trace context. It checks the key again, because
// an external NATS server may still accept a key that was revoked or moved to another workspace.
func (s *server) authenticateAndHandle(
	ctx context.Context, requestID, subject string, header http.Header, body []byte, handle handler,
) (_ []byte, err error) {
	defer panics.Recover(&err)
	ctx = audit.WithOrigin(ctx, audit.Origin{RequestID: requestID, Interface: audit.NATS})
	sender := accounts.ParseSender(subject)
	cfg := s.config.Get()
	caller, isKnown := api.FindCallerByKeyName(cfg, sender.Key)
	if !isKnown || caller.Workspace != sender.Workspace {
		failure := api.DescribeRejectedName(cfg, sender.Key)
		failure.KeyName = sender.Key // the NATS server has verified it
		s.loginLog.LogFailure(ctx, failure)
		return nil, api.NewLoginError(failure)
	}
	ctx = propagation.TraceContext{}.Extract(ctx, propagation.HeaderCarrier(header))
	return handle(ctx, &request{caller: caller, header: header, body: body})
}

func (s *server) dispatch(msg micro.Request, handle handler) {
	workspace := accounts.ParseSender(msg.Subject()).Workspace
	size := len(msg.Data())
	requestID := ids.Request.New()
	if !s.inflight.tryAcquire(workspace, size) {
		s.sendReply(msg, requestID, nil, api.Errorf(http.StatusTooManyRequests, "too_many_requests",
			"This workspace has too many requests in progress. Wait for some replies, or use barge.v1.submit."))
		return
	}
	isStarted := s.startTask(func(ctx context.Context) {
		defer s.inflight.release(workspace, size)
		ctx, releaseMemory := s.buffers.NewContext(ctx, buffer.Downloads, workspace)
		defer releaseMemory()
		header := canonicalizeHeader(nats.Header(msg.Headers()))
		body, err := s.authenticateAndHandle(ctx, requestID, msg.Subject(), header, msg.Data(), handle)
		s.sendReply(msg, requestID, body, err)
	})
	if !isStarted {
		s.sendReply(msg, requestID, nil, context.Canceled)
	}
}

// getMaxContentBytes returns how many bytes of content fit in one reply.
func (s *server) getMaxContentBytes() int { return int(s.bus.Conn.MaxPayload()) - envelopeReserveBytes }

// sendReply does not use micro's Respond, which races with its statistics once the
// handler has returned.
func (s *server) sendReply(msg micro.Request, requestID string, body []byte, err error) {
	if msg.Reply() == "" {
		return
	}
	if limit := s.bus.Conn.MaxPayload(); err == nil && int64(len(body)+requestIDHeaderBytes) > limit {
		err = api.Errorf(http.StatusRequestEntityTooLarge, "reply_too_large",
			"The reply is larger than a NATS message of %d bytes. Request a smaller page.", limit)
	}
	reply := &nats.Msg{Subject: msg.Reply(), Header: nats.Header{requestIDHeader: {requestID}}, Data: body}
	if err != nil {
		failure := api.AsError(err)
		if failure.Status == http.StatusInternalServerError {
			s.log.Error("NATS request failed", "subject", msg.Subject(), "error", err)
		}
		reply.Data, _ = natsutil.Encode(failure.Envelope()) // strings and numbers always encode
		reply.Header.Set(micro.ErrorCodeHeader, strconv.Itoa(failure.Status))
		reply.Header.Set(micro.ErrorHeader, strings.Join(strings.Fields(fmt.Sprintf("%.200s", failure.Message)), " "))
	}
	if err := s.bus.Conn.PublishMsg(reply); err != nil {
		s.log.Warn("cannot publish a NATS reply", "subject", msg.Subject(), "error", err)
	}
}

// decode reads a small JSON body. An empty one is an empty object.
func (req *request) decode(value any) error { return api.DecodeOptional(req.body, value) }

func (req *request) getIdempotency() api.Idempotency {
	return api.Idempotency{IdempotencyKey: req.header.Get(idempotencyHeader)}
}

func encodeReply[T any](value *T, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	return natsutil.Encode(value)
}
