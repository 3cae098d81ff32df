package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"syscall"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/panics"
	"github.com/barge/barge/shared/rows"
	"github.com/barge/barge/shared/rpc"
)

// Error is a rejection or a failure, in the form that a user receives.
type Error struct {
	Status   int            `json:"status"` // an HTTP status code
	Code     string         `json:"code,omitzero"`
	Message  string         `json:"message"`
	Param    string         `json:"param,omitzero"`
	Problems []rows.Problem `json:"problems,omitzero"`
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an Error with a formatted message.
func Errorf(status int, code, format string, args ...any) *Error {
	return &Error{Status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}

// BadParam returns the rejection of the request's field param.
func BadParam(param, format string, args ...any) *Error {
	return &Error{
		Status:  http.StatusBadRequest,
		Code:    "invalid_value",
		Param:   param,
		Message: fmt.Sprintf(format, args...),
	}
}

// NotFound returns the error for an object that does not exist or belongs to another workspace.
func NotFound(objectType, id string) *Error {
	return Errorf(http.StatusNotFound, "not_found", "No %s has the id %.100q.", objectType, id)
}

// JetStream's codes for a store that has reached its limit.
const (
	codeInsufficientResources jetstream.ErrorCode = 10023
	codeAccountExceeded       jetstream.ErrorCode = 10002
)

// AsError converts any error to the Error that a user receives.
func AsError(err error) *Error {
	if apiErr, ok := errors.AsType[*Error](err); ok {
		return apiErr
	}
	if invalid, ok := errors.AsType[*rows.InvalidError](err); ok {
		return &Error{
			Status:   http.StatusBadRequest,
			Code:     invalid.Problems[0].Code,
			Message:  invalid.Error(),
			Problems: invalid.Problems,
		}
	}
	if state, ok := errors.AsType[*batch.StateError](err); ok {
		return Errorf(http.StatusConflict, "invalid_state", "You %v.", state)
	}
	server, isJetStreamErr := errors.AsType[*jetstream.APIError](err)
	switch {
	case errors.Is(err, disk.ErrFull), errors.Is(err, syscall.ENOSPC),
		isJetStreamErr && (server.ErrorCode == codeInsufficientResources || server.ErrorCode == codeAccountExceeded):
		return Errorf(http.StatusInsufficientStorage, "disk_full", "Barge has no disk space for this: %v.", err)
	case errors.Is(err, panics.ErrRecovered):
		return Errorf(http.StatusInternalServerError, panics.Code, "A bug in Barge failed this request: %v.", err)
	case errors.Is(err, rpc.ErrTruncatedBody):
		return Errorf(http.StatusBadRequest, "incomplete_body", "The request ended before its body did. Nothing was kept.")
	case isJetStreamErr,
		errors.Is(err, rpc.ErrUnavailable),
		errors.Is(err, context.DeadlineExceeded),
		errors.Is(err, context.Canceled),
		errors.Is(err, nats.ErrTimeout),
		errors.Is(err, nats.ErrNoResponders),
		errors.Is(err, jetstream.ErrNoStreamResponse):
		return Errorf(http.StatusServiceUnavailable, "unavailable", "Barge is temporarily unavailable (%v). Try again.", err)
	}
	return Errorf(http.StatusInternalServerError, "internal_error", "Barge failed: %v.", err)
}

// ErrorEnvelope is OpenAI's form of an error, which NATS callers get too.
type ErrorEnvelope struct {
	Error ErrorBody `json:"error"`
}

// ErrorBody is the content of an ErrorEnvelope.
type ErrorBody struct {
	Message string         `json:"message"`
	Type    string         `json:"type"`
	Param   *string        `json:"param"`
	Code    *string        `json:"code"`
	Errors  []rows.Problem `json:"errors,omitempty"`
}

// Envelope returns e in OpenAI's form.
func (e *Error) Envelope() ErrorEnvelope {
	errorType := "invalid_request_error"
	if e.Status >= http.StatusInternalServerError {
		errorType = "server_error"
	}
	return ErrorEnvelope{
		Error: ErrorBody{
			Message: e.Message, Type: errorType, Param: OrNull(e.Param), Code: OrNull(e.Code), Errors: e.Problems,
		},
	}
}
