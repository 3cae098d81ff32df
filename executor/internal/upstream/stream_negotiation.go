package upstream

import (
	"context"
	"net/http"
	"regexp"
	"slices"

	"github.com/barge/barge/executor/internal/upstream/stream"
	"github.com/barge/barge/shared/config"
)

var (
	// The word is matched at its start, because many errors say "upstream".
	streamWordPattern     = regexp.MustCompile(`(?i)(?:^|[^a-z])stream|include_usage`)
	streamRequiredPattern = regexp.MustCompile(`(?i)\b(?:requir\w*|must|only|enable)\b.{0,40}\bstream|` +
		`\bstream.{0,40}\b(?:requir\w*|must|only|mandatory|recommended)\b|\bnon[- ]?stream`)
	unsupportedPattern = regexp.MustCompile(`(?i)support|cannot|not allowed`)
)

// negotiate sends call in the form that the policy selects, and in another if the response shows that it needs one.
// It returns the exchange that counts as the row's attempt.
func (c *Client) negotiate(ctx context.Context, call *preparedCall) exchange {
	if form := c.streaming.selectForm(call); form != stream.Plain {
		return c.sendStreamed(ctx, call, form, nil)
	}
	plain := c.send(ctx, call, stream.Plain)
	if plain.outcome.Kind == Succeeded && plain.duration < c.streaming.minCutAge {
		return plain
	}
	form := c.streaming.getAutoForm(call)
	if form == stream.Plain || !plain.requiresStream() && !c.streaming.recordPlain(call, &plain) {
		return plain
	}
	if mayResend := call.row.MayResend; plain.outcome.UnansweredCount > 0 && mayResend != nil && !mayResend() {
		return plain
	}
	streamed := c.sendStreamed(ctx, call, form, &plain)
	if streamed.outcome.Kind == Unreachable { // the first request may have stopped the server, so it must count
		return plain
	}
	if streamed.startedAt != plain.startedAt {
		streamed.outcome.UnansweredCount += plain.outcome.UnansweredCount
	}
	if plain.requiresStream() && streamed.isAccepted() {
		c.streaming.update(call, func(state *streamState) { state.isStreaming = true })
	}
	return streamed
}

// sendStreamed sends call in form, and then in each lower form for as long as the form may be why it is rejected.
// plain is the exchange in that form, if there has been one.
func (c *Client) sendStreamed(ctx context.Context, call *preparedCall, form stream.Form, plain *exchange) exchange {
	e := c.send(ctx, call, form)
	isLowered := false
	if e.rejectsForm() && !e.mentionsStream() && !c.streaming.allowsTrial(call, form) {
		return e
	}
	if e.rejectsForm() && form == stream.WithOptions {
		form = stream.Basic
		isLowered = true
		e = c.send(ctx, call, form)
	}
	if e.rejectsForm() && c.streaming.mode == config.StreamAuto {
		if plain == nil {
			plain = new(c.send(ctx, call, stream.Plain))
		}
		if !plain.requiresStream() {
			form = stream.Plain
			isLowered = true
			e = *plain
		}
	}
	if e.isAccepted() || form == stream.Plain && e.mayBeCut(c.streaming.minCutAge) {
		c.streaming.recordAccepted(call, form, isLowered)
	} else if e.rejectsForm() {
		c.streaming.update(call, func(state *streamState) { state.failedTrialCount++ })
	}
	return e
}

func (e *exchange) isAccepted() bool { return e.outcome.Response.Status/100 == 2 }

func (e *exchange) mentionsStream() bool {
	return streamWordPattern.MatchString(e.outcome.Cause.Message)
}

// statusesAboutOtherCauses are the 4xx statuses that say nothing about a request's members.
var statusesAboutOtherCauses = []int{
	http.StatusUnauthorized, http.StatusPaymentRequired, http.StatusRequestTimeout, http.StatusConflict,
	http.StatusRequestEntityTooLarge, http.StatusTooManyRequests,
}

// rejectsForm reports whether the server may have rejected the request for being streamed or not.
func (e *exchange) rejectsForm() bool {
	switch status := e.outcome.Response.Status; {
	case status == http.StatusForbidden || status == http.StatusNotFound:
		return e.mentionsStream()
	case status == http.StatusInternalServerError: // llama.cpp's status for any exception
		return e.mentionsStream() && unsupportedPattern.MatchString(e.outcome.Cause.Message)
	case e.outcome.Kind == OutOfCredit || e.outcome.Kind == InvalidOutput:
		return false
	default:
		return status == http.StatusNotImplemented || status/100 == 4 && !slices.Contains(statusesAboutOtherCauses, status)
	}
}

func (e *exchange) requiresStream() bool {
	return e.rejectsForm() && streamRequiredPattern.MatchString(e.outcome.Cause.Message)
}
