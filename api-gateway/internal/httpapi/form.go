package httpapi

import (
	"bufio"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"

	"github.com/gofiber/fiber/v3"

	"github.com/barge/barge/shared/api"
)

const (
	maxFormFields     = 100
	maxFormValueBytes = 4 << 10
	// formBufferBytes reduces system calls: package multipart reads only 4 KiB at a time.
	formBufferBytes = 128 << 10
)

// FormFile reads the file in a multipart form. It returns io.EOF only after the whole form has been read and every
// other field has been passed to setField.
type FormFile struct {
	Filename string

	field      string
	setField   func(name, value string) error
	fieldCount int
	body       io.Reader
	form       *multipart.Reader
	content    io.Reader
	err        error
}

// OpenFormFile reads a form up to the file in field. It calls setField for each other field when that is read,
// before or after the file.
func (c *RequestContext) OpenFormFile(field string, setField func(name, value string) error) (*FormFile, error) {
	buffer := formBufferBytes
	if length := c.HTTP.Request().Header.ContentLength(); length >= 0 {
		buffer = min(buffer, length)
	}
	return openForm(c.HTTP.Get(fiber.HeaderContentType), bufio.NewReaderSize(c.OpenInput(), buffer), field, setField)
}

func openForm(
	contentType string,
	body io.Reader,
	field string,
	setField func(name, value string) error,
) (*FormFile, error) {
	media, params, _ := mime.ParseMediaType(contentType)
	if media != MediaForm || params["boundary"] == "" {
		return nil, api.BadParam(field, "The request must be %s, with the file in the field %q.", MediaForm, field)
	}
	f := &FormFile{field: field, setField: setField, body: body, form: multipart.NewReader(body, params["boundary"])}
	part, err := f.nextFile()
	if err != nil {
		return nil, err
	}
	if part == nil {
		return nil, api.BadParam(field, "The form has no field %q.", field)
	}
	f.Filename = part.FileName()
	f.content = part
	return f, nil
}

// nextFile returns nil at the end of the form.
func (f *FormFile) nextFile() (*multipart.Part, error) {
	for ; f.fieldCount < maxFormFields; f.fieldCount++ {
		part, err := f.form.NextPart()
		if err == io.EOF { //nolint:errorlint // a form that stops short gives a wrapped io.EOF
			_, err = io.Copy(io.Discard, f.body)
			return nil, err
		}
		if err != nil {
			return nil, convertFormError(err)
		}
		name := part.FormName()
		if name == f.field {
			return part, nil
		}
		value, err := io.ReadAll(io.LimitReader(part, maxFormValueBytes+1))
		if err != nil {
			return nil, convertFormError(err)
		}
		if len(value) > maxFormValueBytes {
			return nil, api.BadParam(
				f.field,
				"The form's field %.100q is too long. A file belongs in the field %q.",
				name,
				f.field,
			)
		}
		if err := f.setField(name, string(value)); err != nil {
			return nil, err
		}
	}
	return nil, api.Errorf(http.StatusBadRequest, "invalid_form", "The form has too many fields.")
}

func (f *FormFile) Read(p []byte) (int, error) {
	if f.err != nil {
		return 0, f.err
	}
	n, err := f.content.Read(p)
	if errors.Is(err, io.EOF) {
		f.err = f.readRemainingFields()
	} else if err != nil {
		f.err = convertFormError(err)
	}
	return n, f.err
}

func (f *FormFile) readRemainingFields() error {
	another, err := f.nextFile()
	if err != nil {
		return err
	}
	if another != nil {
		return api.BadParam(f.field, "The form has more than one %q. Send one file in each request.", f.field)
	}
	return io.EOF
}

// convertFormError omits the parser's message, which may quote the file's content.
func convertFormError(err error) error {
	if known, ok := errors.AsType[*api.Error](err); ok {
		return known
	}
	return api.Errorf(
		http.StatusBadRequest,
		"invalid_form",
		"The multipart form is malformed, or ends before its last boundary. Nothing was stored.",
	)
}
