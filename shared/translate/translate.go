// Package translate rewrites chat requests and responses between OpenAI's and Anthropic's
// dialects. Every function is pure.
//
// A row either keeps its meaning or is rejected with a FieldError. Only hints, which do not affect
// the output, are dropped. Text, schemas and numbers are copied as raw JSON.
package translate

import (
	"fmt"
	"time"

	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/protocol/endpoint"
)

// direction is the pair of dialects of a translation.
type direction struct{ from, to protocol.Dialect }

var (
	openAIToAnthropic = direction{from: protocol.OpenAI, to: protocol.Anthropic}
	anthropicToOpenAI = direction{from: protocol.Anthropic, to: protocol.OpenAI}
)

func (d direction) newUnsupportedError() error {
	return &FieldError{Field: "url", Message: fmt.Sprintf("dialect %q has no translation to %q", d.from, d.to)}
}

// FieldError names the field that is malformed or unknown, or whose meaning
// translation would change.
type FieldError struct {
	Field   string // a path such as "messages.0.content"
	Message string
}

func (e *FieldError) Error() string { return e.Field + ": " + e.Message }

// Request returns the endpoint and body with which a row runs on target. A row
// in the target's dialect is returned unchanged. An error is a *FieldError.
func Request(rowEndpoint string, body []byte, target Target) (upstreamEndpoint string, out []byte, err error) {
	d := direction{from: protocol.DialectOf(rowEndpoint), to: target.Dialect}
	if d.from == d.to {
		return rowEndpoint, body, nil
	}
	t := translation{target: target}
	switch d {
	case openAIToAnthropic:
		if rowEndpoint != endpoint.Chat {
			return "", nil, &FieldError{Field: "url", Message: "Anthropic's API has no equivalent of " + rowEndpoint}
		}
		upstreamEndpoint = endpoint.Messages
		t.writeAnthropicRequest(t.parseInput(body))
	case anthropicToOpenAI:
		upstreamEndpoint = endpoint.Chat
		t.writeOpenAIRequest(t.parseInput(body))
	default:
		return "", nil, d.newUnsupportedError()
	}
	if t.err != nil {
		return "", nil, t.err
	}
	return upstreamEndpoint, t.out, nil
}

// Response returns the body of a 2xx response in the dialect of rowEndpoint. It
// fails if that dialect cannot represent the response.
func Response(rowEndpoint string, upstreamDialect protocol.Dialect, body []byte, now time.Time) ([]byte, error) {
	d := direction{from: upstreamDialect, to: protocol.DialectOf(rowEndpoint)}
	if d.from == d.to {
		return body, nil
	}
	var t translation
	switch d {
	case anthropicToOpenAI:
		t.writeOpenAIResponse(t.parseInput(body), now)
	case openAIToAnthropic:
		t.writeAnthropicResponse(t.parseInput(body), now)
	default:
		return nil, d.newUnsupportedError()
	}
	if t.err != nil {
		return nil, fmt.Errorf("the upstream's response cannot be translated: %w", t.err)
	}
	return t.out, nil
}

// translation reads one JSON document and writes its equivalent in another dialect.
type translation struct {
	reader
	writer
	target Target

	markerCount, excessMarkerCount int
	lastMarkerEnd                  int // in out; see markLastPart
}

func (t *translation) parseInput(body []byte) value {
	const extraCapacity = 384 // for member names that the input lacks
	t.out = make([]byte, 0, len(body)+extraCapacity)
	root := t.parse(body)
	if t.target.CacheMarker != "" && HasCacheMarkers(body) {
		t.excessMarkerCount = t.countExcessMarkers()
	} else {
		t.target.CacheMarker = "" // so that no block is searched for one
	}
	return root
}
