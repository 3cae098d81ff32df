// Package httpapi defines routes, and the helpers with which a handler reads a request and writes its response.
package httpapi

import (
	"reflect"

	"github.com/barge/barge/shared/api"
)

// Group is the routes of one resource. Both the router and the OpenAPI document are generated from it.
type Group struct {
	Name string
	// Public is true if the routes require no authentication.
	Public bool
	// Authenticate identifies the caller unless Public is true. The default is AuthenticateByKey.
	Authenticate func(*RequestContext) (api.Caller, error)
	// ErrorResponse is the schema of the group's errors. The default is OpenAI's envelope.
	ErrorResponse Content
	Routes        []Route
}

// Route is one method on one path.
type Route struct {
	Method   string
	Path     string // with parameters in braces: /v1/files/{id}
	Name     string // OpenAPI's operationId
	Summary  string
	Params   []Param // query parameters and headers
	Request  Content
	Response Content
	Handle   Handler
	// IsRequestOptional is true if the body that Request describes may be absent.
	IsRequestOptional bool
}

// Handler handles a request. Its error is converted with api.AsError and sent to the client.
type Handler func(*RequestContext) error

// Param describes a parameter.
type Param struct {
	In, Name, Description string
	Type                  reflect.Type

	allowsEmpty bool
}

const inQuery = "query"

// Query describes a parameter of the query.
func Query[T any](name, description string) Param {
	return Param{In: inQuery, Name: name, Description: description, Type: reflect.TypeFor[T]()}
}

// Header describes a header of the request.
func Header(name, description string) Param {
	return Param{In: "header", Name: name, Description: description, Type: reflect.TypeFor[string]()}
}

// Content maps each media type of a body to the Go type of its schema. For a stream, that is the type of one line
// or event.
type Content map[string]reflect.Type

// Binary is the schema type of opaque bytes.
type Binary []byte

// The media types.
const (
	MediaJSON   = "application/json"
	MediaJSONL  = "application/x-jsonl"
	MediaForm   = "multipart/form-data"
	MediaEvents = "text/event-stream"
	MediaBytes  = "application/octet-stream"
	MediaText   = "text/plain"
)

// Media describes a body of one media type.
func Media[T any](mediaType string) Content { return Content{mediaType: reflect.TypeFor[T]()} }

// JSON describes a body that is a T.
func JSON[T any]() Content { return Media[T](MediaJSON) }
