package gateway

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"maps"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"

	"github.com/barge/barge/api-gateway/internal/httpapi"
	"github.com/barge/barge/api-gateway/internal/routes"
	"github.com/barge/barge/api-gateway/internal/server"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/result"
)

func (f *fixture) getOpenAPIDocument() gjson.Result {
	return gjson.Parse(f.sendRequest("GET", "/openapi.json", "", "Authorization: ").body)
}

func TestTheDocumentMatchesTheRouter(t *testing.T) {
	f := startGateway(t)
	var routed, documented []string
	groups := routes.All(f.env.Store, f.env.Results, http.NotFoundHandler())
	for _, r := range server.New(httpapi.Dependencies{}, f.env.Telemetry, groups).App.GetRoutes() {
		if r.Method != http.MethodHead {
			routed = append(routed, r.Method+" "+regexp.MustCompile(`:(\w+)`).ReplaceAllString(r.Path, "{$1}"))
		}
	}
	names := map[string]bool{"": true}
	for path, methods := range f.getOpenAPIDocument().Get("paths").Map() {
		for method, operation := range methods.Map() {
			method = strings.ToUpper(method)
			documented = append(documented, method+" "+path)
			name := operation.Get("operationId").Str
			if names[name] || operation.Get("summary").Str == "" {
				t.Errorf("%s %s needs a name of its own and a summary", method, path)
			}
			names[name] = true
			status := f.sendRequest(method, strings.NewReplacer("{", "", "}", "").Replace(path), "", "Authorization: ").status
			f.assertEqual(
				"whether "+name+" needs a key",
				status == http.StatusUnauthorized,
				operation.Get("security.#").Int() > 0,
			)
		}
	}
	slices.Sort(routed)
	slices.Sort(documented)
	f.assertEqual("the document", strings.Join(documented, "\n"), strings.Join(routed, "\n"))
}

// fillFields sets every field, so that its JSON omits none.
func fillFields(v reflect.Value) {
	switch {
	case !v.CanSet():
	case v.Type() == reflect.TypeFor[jsontext.Value]():
		v.SetBytes([]byte(`{"a":1}`))
	case v.Kind() == reflect.Struct:
		for _, field := range v.Fields() {
			fillFields(field)
		}
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fillFields(v.Elem())
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fillFields(v.Index(0))
	case v.Kind() == reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
	case v.Kind() == reflect.String:
		v.SetString("text")
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	default:
		v.Set(reflect.ValueOf(1).Convert(v.Type()))
	}
}

func TestTheSchemasMatchTheTypes(t *testing.T) {
	f := startGateway(t)
	document := f.getOpenAPIDocument()
	compiler := jsonschema.NewCompiler()
	must(t, compiler.AddResource("openapi.json", document.Value()))
	compile := func(name string) *jsonschema.Schema {
		schema, err := compiler.Compile("openapi.json#/components/schemas/" + name)
		must(t, err)
		return schema
	}
	for _, ref := range regexp.MustCompile(`"#/components/schemas/(\w*)`).FindAllStringSubmatch(document.Raw, -1) {
		compile(ref[1])
	}
	check := func(name string, empty, full []byte) {
		schema := compile(name)
		must(t, schema.Validate(gjson.ParseBytes(empty).Value()))
		must(t, schema.Validate(gjson.ParseBytes(full).Value()))
		fields := func(data []byte) string {
			return strings.Join(slices.Sorted(maps.Keys(gjson.ParseBytes(data).Map())), " ")
		}
		f.assertEqual(name+"'s properties", strings.Join(slices.Sorted(maps.Keys(schema.Properties)), " "), fields(full))
		f.assertEqual(name+"'s required", strings.Join(slices.Sorted(slices.Values(schema.Required)), " "), fields(empty))
	}
	type creation struct {
		api.BatchFields
		Requests []jsontext.Value `json:"requests,omitzero"`
	}
	for name, value := range map[string]any{
		"Batch": &api.Batch{}, "BatchList": &api.List[api.Batch]{}, "BatchCreation": &creation{},
		"Usage": &api.Usage{}, "Waiting": &api.Waiting{},
		"File": &api.File{}, "FileList": &api.List[api.File]{}, "Deleted": &api.Deleted{}, "Upstream": &api.Upstream{},
		"Upload": &api.Upload{}, "UploadPart": &api.UploadPart{}, "CreateUploadRequest": &api.CreateUploadRequest{},
		"ErrorEnvelope": &api.ErrorEnvelope{}, "ErrorBody": &api.ErrorBody{}, "UsageReport": &api.UsageReport{},
		"DayUsage": &api.DayUsage{},
	} {
		empty, err := json.Marshal(value)
		must(t, err)
		fillFields(reflect.ValueOf(value).Elem())
		full, err := json.Marshal(value)
		must(t, err)
		check(name, empty, full)
	}
	empty := (&result.Line{CustomID: []byte(`"a"`)}).Encode()
	full := (&result.Line{
		CustomID: []byte(`"a"`), Response: &result.Response{Body: []byte("{}")}, Error: &result.Error{},
		Generation: result.Generation{IsPromptTruncated: true},
	}).Encode()
	check("ResultLine", empty, full)
	check("Generation", []byte(gjson.GetBytes(empty, "generation").Raw), []byte(gjson.GetBytes(full, "generation").Raw))
}
