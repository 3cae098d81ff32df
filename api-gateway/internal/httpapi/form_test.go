package httpapi

import (
	"bytes"
	"io"
	"mime/multipart"
	"testing"
	"testing/iotest"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/rpc"
)

// A complete form yields its file and fields, and a form that is truncated at any offset fails.
func FuzzForm(f *testing.F) {
	f.Add([]byte("a\r\n--b\r\n"), "batch", true, uint(0))
	f.Add([]byte{}, "", false, uint(200))
	f.Fuzz(func(t *testing.T, content []byte, purpose string, fileFirst bool, cut uint) {
		purpose = purpose[:min(len(purpose), maxFormValueBytes)]
		var form bytes.Buffer
		writer := multipart.NewWriter(&form)
		if !fileFirst {
			_ = writer.WriteField("purpose", purpose)
		}
		part, _ := writer.CreateFormFile("file", "name")
		_, _ = part.Write(content)
		if fileFirst {
			_ = writer.WriteField("purpose", purpose)
		}
		_ = writer.Close()

		var gotPurpose string
		read := func(body io.Reader) ([]byte, error) {
			file, err := openForm(
				writer.FormDataContentType(),
				body,
				"file",
				func(_, value string) error { gotPurpose = value; return nil },
			)
			if err != nil {
				return nil, err
			}
			return io.ReadAll(file)
		}
		got, err := read(bytes.NewReader(form.Bytes()))
		if err != nil || !bytes.Equal(got, content) || gotPurpose != purpose {
			t.Fatalf("read %q for %q: %v", got, gotPurpose, err)
		}
		start := form.Bytes()[:cut%uint(form.Len()+1)]
		truncated := io.MultiReader(bytes.NewReader(start), iotest.ErrReader(api.AsError(rpc.ErrTruncatedBody)))
		if _, err := read(truncated); err == nil {
			t.Fatalf("accepted the truncated form %q", start)
		}
	})
}
