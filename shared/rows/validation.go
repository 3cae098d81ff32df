package rows

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

// Model and column names are stored in batch records, so their size is limited.
const (
	maxModelBytes  = 256
	maxColumns     = 4096
	maxColumnBytes = 128 << 10 // the total of all names
)

// allowDuplicateNames leaves duplicates to checkNames, which rejects those of the members that Barge reads.
var allowDuplicateNames = jsontext.AllowDuplicateNames(true)

// checkObject rejects text that is not one JSON object nested at most maxDepth deep.
func checkObject(text []byte, maxDepth int) *fault {
	f := checkValue(text, maxDepth)
	if f == nil && !isObject(text) {
		return newFault(CodeInvalidJSON, "not a JSON object")
	}
	return f
}

// checkValue rejects text that is not one JSON value nested at most maxDepth deep.
func checkValue(text []byte, maxDepth int) *fault {
	if bytes.Count(text, []byte("{"))+bytes.Count(text, []byte("[")) > maxDepth {
		if _, depth := findValueEnd(text, 0); depth > maxDepth {
			return newFault(CodeTooDeep, "JSON is nested deeper than the limit of %d", maxDepth)
		}
	}
	if !jsontext.Value(text).IsValid(allowDuplicateNames) {
		_, err := jsontext.AppendFormat(nil, text, allowDuplicateNames)
		return newFault(CodeInvalidJSON, "not valid JSON: %s", describeSyntaxError(err))
	}
	return nil
}

// describeSyntaxError omits the JSON pointer of err, which may be long.
func describeSyntaxError(err error) string {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return "it ends before its value does"
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Sprintf("%v at byte %d", syntax.Err, syntax.ByteOffset+1)
	}
	return fmt.Sprint(err)
}

// checkNames rejects a duplicate or a different letter case of any of names. JSON parsers disagree on those, so an
// upstream might read a different value than the one that was validated.
func checkNames(o object, names ...string) *fault {
	var seen uint
	for _, m := range o {
		for i, name := range names {
			// Folding never makes a name shorter than its ASCII spelling.
			if len(m.name) < len(name) || !bytes.EqualFold(m.name, []byte(name)) {
				continue
			}
			if !m.is(name) {
				return newFault(CodeInvalidRequest, "%s must be spelled %q", quoteText(m.name), name)
			}
			if seen&(1<<i) != 0 {
				return newFault(CodeInvalidRequest, "%q appears twice", name)
			}
			seen |= 1 << i
		}
	}
	return nil
}

// checkBody validates the model and stream members of body, and returns the model.
func checkBody(body object) ([]byte, *fault) {
	if f := checkNames(body, "model", "stream"); f != nil {
		return nil, f
	}
	if f := checkNoStream(body); f != nil {
		return nil, f
	}
	quoted := body.get("model")
	if quoted == nil {
		return nil, newFault(CodeMissingModel, "body.model is missing")
	}
	if !isString(quoted) {
		return nil, newFault(CodeMissingModel, "body.model must be a string")
	}
	model := unquote(quoted)
	if len(bytes.TrimSpace(model)) == 0 {
		return nil, newFault(CodeMissingModel, "body.model is empty")
	}
	if len(model) > maxModelBytes {
		return nil, newFault(CodeInvalidRequest, "body.model is longer than %d bytes", maxModelBytes)
	}
	return model, nil
}

func checkNoStream(body object) *fault {
	if stream := body.get("stream"); stream != nil && string(stream) != "false" {
		return newFault(CodeStreaming, `a batch cannot stream: remove "stream"`)
	}
	return nil
}

// truthyValue matches the JSON values that servers coerce to true.
var truthyValue = regexp.MustCompile(`(?i)^"?(true|t|yes|y|on|1(\.0*)?)"?$`)

// checkNoBackground rejects background mode, in which the upstream returns a queued
// response with no output. Image requests use the same name for a string.
func checkNoBackground(body object) *fault {
	for _, field := range body {
		if len(field.name) < len("background") || !bytes.EqualFold(field.name, []byte("background")) {
			continue
		}
		if truthyValue.Match(normalizeEscapes(field.value)) {
			return newFault(CodeBackground, `"background": true returns a queued response with no output; remove it`)
		}
	}
	return nil
}

func checkEndpoint(url string) *fault {
	if !slices.Contains(Endpoints, url) {
		return newFault(
			CodeInvalidURL,
			"%s is not an endpoint for batches; those are %s",
			quoteText(url),
			strings.Join(Endpoints, ", "),
		)
	}
	return nil
}
