package natsutil

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// JetStream's error codes that the client library does not name.
const (
	codeClusterIncomplete jetstream.ErrorCode = 10004
	codeNotLeader         jetstream.ErrorCode = 10009
	codeNoResources       jetstream.ErrorCode = 10023
	codeStoreFailed       jetstream.ErrorCode = 10077
	codeStreamOffline     jetstream.ErrorCode = 10118
	// codeWriteInFlight rejects a compare-and-set while another write to the subject waits for its
	// quorum. That write may still fail.
	codeWriteInFlight jetstream.ErrorCode = 10164
)

// These errors have the type and status of the server's own, so IsTransient is true for them.
var (
	errNoLeader     = &jetstream.APIError{Code: http.StatusServiceUnavailable, Description: "the stream has no leader"}
	errDisconnected = &jetstream.APIError{Code: http.StatusServiceUnavailable, Description: "not connected to NATS"}
)

// IsTransient reports whether err means that NATS is temporarily unavailable.
func IsTransient(err error) bool {
	if apiErr, ok := errors.AsType[*jetstream.APIError](err); ok {
		return isTransientAPIError(apiErr.Code, apiErr.ErrorCode)
	}
	if apiErr, ok := errors.AsType[*nats.APIError](err); ok {
		return isTransientAPIError(apiErr.Code, jetstream.ErrorCode(apiErr.ErrorCode))
	}
	return slices.ContainsFunc([]error{
		context.DeadlineExceeded, nats.ErrTimeout, nats.ErrNoResponders, nats.ErrDisconnected,
		nats.ErrConnectionReconnecting, nats.ErrReconnectBufExceeded, jetstream.ErrNoStreamResponse,
	}, func(transientErr error) bool { return errors.Is(err, transientErr) })
}

func isTransientAPIError(status int, code jetstream.ErrorCode) bool {
	if status == http.StatusServiceUnavailable {
		return code != codeNoResources && code != codeStoreFailed
	}
	return code == codeClusterIncomplete || code == codeNotLeader || code == codeStreamOffline || code == codeWriteInFlight
}

func hasErrorCode(err error, code jetstream.ErrorCode) bool {
	apiErr, ok := errors.AsType[*jetstream.APIError](err)
	return ok && apiErr.ErrorCode == code
}
