// Package stream requests a response as server-sent events, and accumulates them into the body that
// the same request would have returned without streaming.
package stream

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/barge/barge/shared/buffer"
	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/protocol/endpoint"
)

// The errors that Accumulate wraps.
var (
	ErrTooLarge   = errors.New("the response is too large")
	ErrEndedEarly = errors.New("the stream ended before its last event")
	ErrMalformed  = errors.New("the stream is malformed")
)

// Form is how a request asks for its response.
type Form uint8

// The forms, from the least to the most that they require of a server.
const (
	Plain       Form = iota
	Basic            // `stream` only
	WithOptions      // also `stream_options`, without which a chat or text completion may report no usage
)

// GetFullForm returns the highest Form that endpointPath has.
func GetFullForm(endpointPath string) Form {
	switch endpointPath {
	case endpoint.Chat, endpoint.Completions:
		return WithOptions
	case endpoint.Responses, endpoint.Messages:
		return Basic
	default:
		return Plain
	}
}

// Apply returns the JSON object requestBody with the members of f. It does not modify requestBody.
func (f Form) Apply(requestBody []byte) ([]byte, error) {
	if f == Plain {
		return requestBody, nil
	}
	requestBody, err := sjson.SetBytes(requestBody, "stream", true)
	if f == Basic || err != nil {
		return requestBody, err
	}
	return sjson.SetRawBytes(requestBody, "stream_options", []byte(`{"include_usage":true}`))
}

// accumulator builds the response of one endpoint in a document.
type accumulator interface {
	// addEvent takes a JSON object, and reports whether it is the stream's last event.
	addEvent(data gjson.Result) (isLast bool, err error)
	// finish completes the document, or returns why it cannot. hasEndMarker is true if the last event arrived.
	finish(hasEndMarker bool) error
}

func newAccumulator(endpointPath string, d *document) accumulator {
	switch endpointPath {
	case endpoint.Responses:
		return &responsesAccumulator{document: d}
	case endpoint.Messages:
		return &messagesAccumulator{document: d}
	default:
		return &completionAccumulator{document: d, isChat: endpointPath == endpoint.Chat}
	}
}

// Accumulate reads input, a stream from endpointPath, up to its last event. The body is a JSON object of at most
// maxBytes. If the stream reports an error, that is the body's `error` member. If err is not nil,
// the body has only the usage that was reported so far. reserve is called with the size of the response as it grows.
func Accumulate(
	endpointPath string, input io.Reader, maxBytes int, reserve buffer.GrowFunc,
) (body []byte, err error) {
	const eventCopyCount = 2
	d := newDocument(maxBytes)
	meter := buffer.NewMeter(input, func(eventBytes int64) error {
		return reserve.GrowTo(int64(d.size+d.nodeCount*nodeBytes) + eventCopyCount*eventBytes)
	})
	reportedError, err := addEvents(newAccumulator(endpointPath, d), d, meter)
	if err == nil && reportedError == "" {
		body = d.root.appendJSON(make([]byte, 0, d.size))
		if len(body) <= maxBytes {
			return body, nil
		}
		err = ErrTooLarge
	}
	body = []byte("{")
	if reportedError != "" {
		body = append(body, `"type":"error","error":`+reportedError+","...)
	}
	body = d.root.members["usage"].appendJSON(append(body, `"usage":`...))
	return append(body, '}'), err
}

// addEvents passes the events in input to a. reportedError is the JSON of an error that ended the stream.
func addEvents(a accumulator, d *document, input *buffer.Meter) (reportedError string, err error) {
	const eventOverheadBytes = 4 << 10 // around a whole response, as in the last event of /v1/responses
	for e, err := range readEvents(input, d.maxBytes+eventOverheadBytes) {
		if err != nil {
			return "", err
		}
		input.EndItem()
		if string(bytes.TrimSpace(e.data)) == "[DONE]" {
			return "", a.finish(true)
		}
		data := protocol.ParseContainer(string(e.data))
		if reportedError = findError(e, data); reportedError != "" {
			return reportedError, nil
		}
		if !data.IsObject() && e.isUnterminated {
			return "", ErrEndedEarly
		} else if !data.IsObject() {
			return "", fmt.Errorf("%w: an event is not a JSON object", ErrMalformed)
		}
		isLast, err := a.addEvent(data)
		switch {
		case err != nil:
			return "", err
		case d.isTooLarge():
			return "", ErrTooLarge
		case isLast:
			return "", a.finish(true)
		}
	}
	return "", a.finish(false)
}

// findError returns the JSON of the error that e reports, or "". data is e.data, if that is valid JSON.
func findError(e event, data gjson.Result) string {
	if !data.IsObject() || !protocol.HoldsError(data) {
		if e.isError {
			return protocol.Quote(string(e.data))
		}
		return ""
	}
	if !e.isError && !bytes.Contains(e.data, []byte(`"error"`)) {
		return ""
	}
	if found := protocol.FindError(data); found.Exists() {
		return found.Raw
	}
	if e.isError {
		return data.Raw
	}
	return ""
}
