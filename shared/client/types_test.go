package client

import (
	"os/exec"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/events"
	"github.com/barge/barge/shared/result"
)

func TestClientImportsNoServerPackage(t *testing.T) {
	t.Parallel()
	listing, err := exec.Command("go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	allowed := []string{
		"github.com/barge/barge/shared/client", "golang.org/x/sync/",
		// nats.go, and its dependencies
		"github.com/nats-io/nats.go", "github.com/nats-io/nkeys", "github.com/nats-io/nuid",
		"github.com/klauspost/compress", "golang.org/x/crypto/", "golang.org/x/sys/",
	}
	for path := range strings.FieldsSeq(string(listing)) {
		ok := false
		for _, prefix := range allowed {
			ok = ok || strings.HasPrefix(path, prefix)
		}
		if !ok {
			t.Errorf("the client imports %s", path)
		}
	}
}

// getJSONFields returns a struct's fields by their JSON names.
func getJSONFields(t reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			fields[name] = field.Type
		}
	}
	return fields
}

// checkSubset checks that the server has each of the client's fields, of the same kind.
func checkSubset(t *testing.T, path string, clientType, serverType reflect.Type) {
	for clientType.Kind() == reflect.Pointer {
		clientType = clientType.Elem()
	}
	for serverType.Kind() == reflect.Pointer {
		serverType = serverType.Elem()
	}
	switch {
	case clientType.Kind() != serverType.Kind():
		t.Errorf("%s is a %v here and a %v in the server", path, clientType, serverType)
	case clientType.Kind() == reflect.Slice || clientType.Kind() == reflect.Map:
		checkSubset(t, path+"[]", clientType.Elem(), serverType.Elem())
	case clientType.Kind() == reflect.Struct:
		for name, field := range getJSONFields(clientType) {
			if other := getJSONFields(serverType)[name]; other != nil {
				checkSubset(t, path+"."+name, field, other)
			} else {
				t.Errorf("the server has no %s.%s", path, name)
			}
		}
	}
}

func TestTypesMatchServerTypes(t *testing.T) {
	t.Parallel()
	type createBody struct {
		api.BatchFields
		Requests []Request `json:"requests"`
	}
	for _, pair := range [][2]any{
		{Batch{}, api.Batch{}}, {NewBatch{}, createBody{}}, {Error{}, api.ErrorBody{}}, {Event{}, events.Event{}},
		{createUploadRequest{}, api.CreateUploadRequest{}},
		{completeUploadRequest{}, api.CompleteUploadRequest{}}, {upload{}, api.Upload{}},
		{byKey{}, api.FindBatchRequest{}},
	} {
		checkSubset(t, reflect.TypeOf(pair[0]).Name(), reflect.TypeOf(pair[0]), reflect.TypeOf(pair[1]))
	}
	for _, status := range []batch.Status{
		batch.Scheduled, batch.InProgress, batch.Cancelling, batch.Finalizing,
		batch.Completed, batch.Failed, batch.Cancelled, batch.Expired,
	} {
		if Status(status).Ended() != status.HasEnded() {
			t.Errorf("the client and the server differ on whether %s has ended", status)
		}
	}
}

func TestResultDecodesServerLine(t *testing.T) {
	t.Parallel()
	const body = `{"content":[{"type":"thinking"},{"type":"text","text":"Hel"},{"type":"text","text":"lo"}]}`
	line := result.Line{
		CustomID: []byte(`"a"`),
		Response: &result.Response{Status: 200, Body: []byte(body)},
		Error:    &result.Error{Code: "c", Message: "m"},
		Generation: result.Generation{
			Row:         7,
			Model:       "big",
			Upstream:    "gpu",
			Fallback:    true,
			Attempts:    2,
			Duration:    time.Second,
			RequestHash: "h",
			TraceID:     "t",
		},
	}
	var got Result
	if err := decode(result.AppendWithRequest(nil, line.Encode(), []byte(`{}`)), &got); err != nil {
		t.Fatal(err)
	}
	expected := Result{
		CustomID: "a",
		Response: &Response{StatusCode: 200, Body: JSON(body)},
		Error:    &RowError{Code: "c", Message: "m"},
		Request:  JSON(`{}`),
		Generation: Generation{
			Row:         7,
			Model:       "big",
			Upstream:    "gpu",
			Fallback:    true,
			Attempts:    2,
			DurationMS:  1000,
			RequestHash: "h",
			TraceID:     "t",
		},
	}
	if !reflect.DeepEqual(got, expected) || got.Text() != "Hello" || got.Succeeded() {
		t.Errorf("got %+v with the text %q", got, got.Text())
	}
}
