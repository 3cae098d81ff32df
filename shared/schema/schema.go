// Package schema validates a model's output against a JSON Schema.
package schema

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/protocol/endpoint"
)

const (
	// baseURI is the URI against which a schema's references are resolved.
	baseURI = "barge:///schema.json"

	maxSchemaBytes  = 256 << 10
	maxMessageBytes = 300
)

// Schema is a compiled JSON Schema. It is safe for concurrent use.
type Schema struct {
	compiled *jsonschema.Schema
	graph    *graph
	document gjson.Result
	// sizeBytes is an estimate of the memory that the Schema takes.
	sizeBytes int
}

// Compile compiles a JSON Schema, as draft 2020-12 unless it names another draft. It opens no file
// or URL: every reference must point inside document.
func Compile(document []byte) (*Schema, error) {
	if len(document) > maxSchemaBytes {
		return nil, fmt.Errorf("the schema is larger than the limit of %d KiB", maxSchemaBytes>>10)
	}
	compilationSlots <- struct{}{}
	defer func() { <-compilationSlots }()
	parsed, err := parseJSON(bytes.NewReader(document))
	if err != nil {
		return nil, fmt.Errorf("the schema is not valid JSON: %w", err)
	}
	s := &Schema{document: gjson.ParseBytes(document)}
	// The wrapper is itself a valid schema, which would accept every output.
	if (s.document.Get("schema").IsObject() || s.document.Get("json_schema").IsObject()) &&
		!s.document.Get("properties").Exists() {
		return nil, errors.New(`the schema is wrapped in a response format; give only the value of its "schema"`)
	}
	var size documentSize
	size.addValue(parsed.value, 0)
	if err := size.checkLimits(); err != nil {
		return nil, err
	}
	patterns := patternCompiler{patterns: map[string]*pattern{}}
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2020)
	compiler.UseLoader(rejectingLoader{})
	compiler.UseRegexpEngine(patterns.compile)
	if err = compiler.AddResource(baseURI, parsed.value); err == nil {
		s.compiled, err = compiler.Compile(baseURI)
	}
	if patterns.isOverLimit() {
		return nil, errPatternsTooLarge
	}
	if err != nil {
		return nil, fmt.Errorf("the schema is not a valid JSON Schema: %s", formatCause(err))
	}
	s.graph = newGraph(s.compiled)
	s.sizeBytes = parsed.valueCount*valueBytes + size.pointerBytes + len(s.graph.nodes)*subschemaBytes +
		patterns.totalSize*instructionBytes
	return s, nil
}

type rejectingLoader struct{}

func (rejectingLoader) Load(string) (any, error) {
	return nil, errors.New("a $ref must point inside the schema")
}

// FromRequest returns the schema document that a request body specifies for its output, or nil.
func FromRequest(endpointPath string, body []byte) []byte {
	if document := findDocument(endpointPath, body); document != "" {
		return []byte(document)
	}
	return nil
}

func findDocument(endpointPath string, body []byte) string {
	path := "response_format.json_schema.schema"
	if endpointPath == endpoint.Responses {
		path = "text.format.schema"
	}
	if found := gjson.GetBytes(body, path); found.IsObject() {
		return found.Raw
	}
	return ""
}

// formatCause flattens the validator's indented list of causes to one line of about
// maxMessageBytes.
func formatCause(err error) string {
	message := err.Error()
	if _, causes, found := strings.Cut(message, "\n"); found {
		message = strings.TrimPrefix(causes, "- ")
	}
	return strings.ReplaceAll(shortenText(message), baseURI, "")
}

// shortenText returns text as one line of about maxMessageBytes at most.
func shortenText(text string) string {
	if len(text) > maxMessageBytes {
		text = strings.ToValidUTF8(text[:maxMessageBytes], "") + "…"
	}
	return strings.Join(strings.Fields(text), " ")
}
