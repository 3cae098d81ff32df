// Package openapi describes groups of routes as an OpenAPI 3.1 document.
package openapi

import (
	"regexp"
	"strings"

	"github.com/barge/barge/api-gateway/internal/httpapi"
	"github.com/barge/barge/shared/api"
)

// Document is an OpenAPI document.
type Document struct {
	OpenAPI string `json:"openapi"`
	Info    struct {
		Title   string `json:"title"`
		Version string `json:"version"`
	} `json:"info"`
	Servers    []server                         `json:"servers"`
	Paths      map[string]map[string]*operation `json:"paths"`
	Components struct {
		Schemas         Schemas                   `json:"schemas"`
		SecuritySchemes map[string]securityScheme `json:"securitySchemes"`
	} `json:"components"`
}

type server struct {
	URL string `json:"url"`
}

type securityScheme struct {
	Type   string `json:"type"`
	Scheme string `json:"scheme,omitzero"`
	In     string `json:"in,omitzero"`
	Name   string `json:"name,omitzero"`
}

type operation struct {
	ID          string                `json:"operationId"`
	Summary     string                `json:"summary"`
	Tags        []string              `json:"tags"`
	Security    []map[string][]string `json:"security"`
	Parameters  []parameter           `json:"parameters,omitzero"`
	RequestBody *body                 `json:"requestBody,omitzero"`
	Responses   map[string]*body      `json:"responses"`
}

type parameter struct {
	In          string  `json:"in"`
	Name        string  `json:"name"`
	Description string  `json:"description,omitzero"`
	Required    bool    `json:"required,omitzero"`
	Style       string  `json:"style,omitzero"`
	Explode     bool    `json:"explode,omitzero"`
	Schema      *Schema `json:"schema"`
}

type body struct {
	Description string           `json:"description,omitzero"`
	Required    bool             `json:"required,omitzero"`
	Content     map[string]media `json:"content,omitzero"`
}

type media struct {
	Schema *Schema `json:"schema"`
}

// New describes groups, as served under baseURL.
func New(groups []httpapi.Group, baseURL string) *Document {
	d := &Document{OpenAPI: "3.1.0", Servers: []server{{URL: baseURL}}, Paths: map[string]map[string]*operation{}}
	d.Info.Title = "Barge"
	d.Info.Version = "1"
	d.Components.Schemas = Schemas{}
	d.Components.SecuritySchemes = map[string]securityScheme{
		"bearer": {Type: "http", Scheme: "bearer"},
		"apiKey": {Type: "apiKey", In: "header", Name: "x-api-key"},
	}
	for _, group := range groups {
		for _, r := range group.Routes {
			if d.Paths[r.Path] == nil {
				d.Paths[r.Path] = map[string]*operation{}
			}
			d.Paths[r.Path][strings.ToLower(r.Method)] = d.describeOperation(group, r)
		}
	}
	return d
}

var pathParamPattern = regexp.MustCompile(`\{(\w+)\}`)

func (d *Document) describeOperation(group httpapi.Group, r httpapi.Route) *operation {
	errorResponse := group.ErrorResponse
	if errorResponse == nil {
		errorResponse = httpapi.JSON[api.ErrorEnvelope]()
	}
	op := &operation{ID: r.Name, Summary: r.Summary, Tags: []string{group.Name}, Responses: map[string]*body{
		"200": {
			Description: "Success. For a stream, the schema is that of one line or event.",
			Content:     d.describeContent(r.Response),
		},
		"default": {Description: "An error.", Content: d.describeContent(errorResponse)},
	}}
	if !group.Public {
		op.Security = []map[string][]string{{"bearer": nil}, {"apiKey": nil}}
	}
	for _, match := range pathParamPattern.FindAllStringSubmatch(r.Path, -1) {
		op.Parameters = append(
			op.Parameters,
			parameter{In: "path", Name: match[1], Required: true, Schema: &Schema{Type: "string"}},
		)
	}
	for _, p := range r.Params {
		op.Parameters = append(op.Parameters, d.describeParam(p))
	}
	if r.Request != nil {
		op.RequestBody = &body{Required: !r.IsRequestOptional, Content: d.describeContent(r.Request)}
	}
	return op
}

func (d *Document) describeParam(p httpapi.Param) parameter {
	described := parameter{
		In:          p.In,
		Name:        p.Name,
		Description: p.Description,
		Schema:      d.Components.Schemas.describeType(p.Type),
	}
	if p.IsMap() {
		described.Style = "deepObject"
		described.Explode = true
	}
	return described
}

func (d *Document) describeContent(typesByMediaType httpapi.Content) map[string]media {
	content := map[string]media{}
	for mediaType, bodyType := range typesByMediaType {
		content[mediaType] = media{Schema: d.Components.Schemas.describeType(bodyType)}
	}
	return content
}
