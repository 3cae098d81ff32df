package rows

import (
	"encoding/base64"
	"io"
	"io/fs"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/protocol/endpoint"
)

const (
	testPNG    = "\x89PNG\r\n\x1a\n0123456789abcdef"
	testPNGURL = `"data:image/png;base64,iVBORw0KGgowMTIzNDU2Nzg5YWJjZGVm"`
	testPDFURL = `"data:application/pdf;base64,JVBERi0x"`
)

// newAttachingInput has files whose extensions are wrong, since only their content may matter.
func newAttachingInput(options Options) Input {
	files := map[string]string{
		"a.jpg": testPNG, "in/b.txt": "%PDF-1", "c.png": "Some \"text\"", "empty": "", "archive": "PK\x03\x04",
		"large": testPNG + strings.Repeat("a", 1000), "medium": testPNG + strings.Repeat("a", 500),
	}
	in := newInput(options)
	in.Limits.RowBytes = 1024
	in.OpenAttachment = func(path string) (io.ReadCloser, error) {
		content, exists := files[path]
		if !exists {
			return nil, fs.ErrNotExist
		}
		return io.NopCloser(strings.NewReader(content)), nil
	}
	return in
}

func TestAttachmentsBecomeContentParts(t *testing.T) {
	encodedPNG := quote(base64.StdEncoding.EncodeToString([]byte(testPNG)))
	const chatImage = `{"type":"image_url","image_url":{"url":` + testPNGURL + `}}`
	for name, test := range map[string]struct{ endpoint, template, value, expected string }{
		"image": {
			endpoint.Chat, "Before {{image:x}} after", `"a.jpg"`,
			`[{"type":"text","text":"Before "},` + chatImage + `,{"type":"text","text":" after"}]`,
		},
		"list":   {endpoint.Chat, "{{ File: x }}\n", `["a.jpg",null,"a.jpg"]`, `[` + chatImage + `,` + chatImage + `]`},
		"base64": {endpoint.Chat, "{{image:x}}", `{"bytes":` + encodedPNG + `}`, `[` + chatImage + `]`},
		"PDF": {
			endpoint.Chat, "{{file:x}}", `"in/b.txt"`,
			`[{"type":"file","file":{"filename":"b.txt","file_data":` + testPDFURL + `}}]`,
		},
		"text": {endpoint.Embeddings, "<{{file:x}}>", `"c.png"`, `"<Some \"text\">"`},
		"null": {endpoint.Chat, "{{id}}{{image:x}}", `null`, `"1"`},
		"Responses": {
			endpoint.Responses, "{{id}}{{file:x}}", `["a.jpg","in/b.txt","https://example.com/a"]`,
			`[{"type":"input_text","text":"1"},{"type":"input_image","image_url":` + testPNGURL + `,"detail":"auto"},` +
				`{"type":"input_file","filename":"b.txt","file_data":` + testPDFURL + `},` +
				`{"type":"input_file","file_url":"https://example.com/a"}]`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			row := `{"id":1,"x":` + test.value + `}`
			actual, _ := mustRead(t, row, newAttachingInput(Options{Endpoint: test.endpoint, Template: test.template}))
			line := ParseLine(actual[0].JSON)
			content := gjson.GetBytes(line.Body, "[messages.0.content,input.0.content,input].0")
			assertEqual(t, []string{content.Raw, string(line.Source)}, test.expected, row)
		})
	}
}

func TestInvalidAttachments(t *testing.T) {
	image := newAttachingInput(Options{Template: "{{image:x}}"})
	file := newAttachingInput(Options{Template: "{{file:x}}"})
	embedding := newAttachingInput(Options{Template: "{{file:x}}", Endpoint: endpoint.Embeddings})
	system := newAttachingInput(Options{Template: "{{x}}", System: "{{image:x}}"})
	runInvalidInputCases(t, map[string]invalidInputCase{
		"missing":        {`{"x":"none"}`, image, 1, CodeInvalidAttachment, `"none": file does not exist`},
		"empty":          {`{"x":"empty"}`, file, 1, CodeInvalidAttachment, "is empty"},
		"text as image":  {`{"x":"c.png"}`, image, 1, CodeInvalidAttachment, "not a PNG"},
		"binary":         {`{"x":"archive"}`, file, 1, CodeInvalidAttachment, "ZIP"},
		"too large":      {`{"x":"large"}`, image, 1, CodeInvalidAttachment, "larger than 768 B"},
		"sum too large":  {`{"x":["medium","medium"]}`, image, 1, CodeRowTooLarge, "limit"},
		"number":         {`{"x":4}`, image, 1, CodeInvalidAttachment, "a path or a URL"},
		"file URL":       {`{"x":"file:///a.jpg"}`, image, 1, CodeInvalidAttachment, "does not exist"},
		"PDF URL":        {`{"x":"https://example.com/a"}`, file, 1, CodeInvalidAttachment, endpoint.Responses},
		"embedding":      {`{"x":"a.jpg"}`, embedding, 1, CodeInvalidAttachment, "takes only text"},
		"system":         {`{"x":"a.jpg"}`, system, 0, CodeInvalidOption, "system cannot attach"},
		"missing column": {`{"y":"a.jpg"}`, image, 1, CodeMissingColumn, `no column "x"`},
	})
}

func TestWithoutOpenAttachmentOnlyURLsAreAttached(t *testing.T) {
	in := newInput(Options{Template: "{{image:x}}"})
	actual, _ := mustRead(t, `{"x":"https://example.com/a"}`+"\n"+`{"x":`+testPNGURL+`}`, in)
	assertEqual(t, extractValues(actual, "body.messages.0.content.0.image_url.url"),
		"https://example.com/a", strings.Trim(testPNGURL, `"`))
	_, _, err := readAllRows(`{"x":"attachment_test.go"}`, in)
	assertRejected(t, err, 1, CodeInvalidAttachment, "the server opens no file")
}

func TestBinaryColumnIsReadAsAnAttachment(t *testing.T) {
	_, _, err := readAllRows(readTypedFixture(t, "pyarrow.parquet"), newAttachingInput(Options{Template: "{{image:raw}}"}))
	assertRejected(t, err, 1, CodeInvalidAttachment) // its bytes are no image
}
