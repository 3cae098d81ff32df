package rows

import (
	"encoding/json/jsontext"
	"errors"
	"io"
)

const (
	// maxFieldBytes limits the total size of a create request's members other than `requests`.
	maxFieldBytes    = 1 << 20
	spoolBufferBytes = 64 << 10
)

// SplitCreate reads the JSON body of a create request as a stream. It writes each element of `requests` to spool
// as one compact line, for Read to validate, and returns the other members as the object fields. requests is the
// element count, or -1 if that member is absent or null. Errors are as for Read.
func SplitCreate(body io.Reader, spool io.Writer, limits Limits) (fields []byte, requests int, err error) {
	limits = limits.withDefaults()
	bodyReader := &limitedReader{reader: body, limit: limits.FileBytes}
	s := splitter{limits: limits, spool: spool, valueReader: &limitedReader{reader: bodyReader}, requestCount: -1}
	s.decoder = jsontext.NewDecoder(s.valueReader, allowDuplicateNames)
	err = s.readBody()

	_, isInvalid := errors.AsType[*InvalidError](err)
	switch {
	case err == nil:
		return s.fields, s.requestCount, nil
	case s.spoolErr != nil:
		return nil, 0, s.spoolErr
	case errors.Is(bodyReader.err, errLimitExceeded):
		return nil, 0, newFatalFault(
			CodeFileTooLarge,
			"the request is larger than the limit of %s",
			formatBytes(limits.FileBytes),
		).toInvalidError(0)
	case bodyReader.err != nil:
		return nil, 0, bodyReader.err
	case isInvalid:
		return nil, 0, err
	case s.valueReader.err != nil:
		return nil, 0, s.newTooLargeError()
	}
	return nil, 0, s.reject(newFault(CodeInvalidJSON, "the request is not valid JSON: %s", describeSyntaxError(err)))
}

type splitter struct {
	limits      Limits
	decoder     *jsontext.Decoder
	valueReader *limitedReader // its limit advances with each value, which the decoder buffers whole

	fields       []byte
	requestCount int
	inRequests   bool

	spool    io.Writer
	pending  []byte
	spoolErr error
}

// extendReadLimit lets the decoder read one more value of n bytes and the punctuation around it.
func (s *splitter) extendReadLimit(n int64) {
	const punctuation = 1 << 10
	s.valueReader.limit = max(s.valueReader.limit, s.decoder.InputOffset()+n+punctuation)
}

func (s *splitter) readBody() error {
	s.extendReadLimit(maxFieldBytes)
	if open, err := s.decoder.ReadToken(); err != nil {
		return err
	} else if open.Kind() != '{' {
		return s.reject(newFault(CodeInvalidRequest, "the request must be a JSON object"))
	}
	s.fields = []byte("{")
	seenRequests := false
	for s.extendReadLimit(maxFieldBytes); s.decoder.PeekKind() != '}'; s.extendReadLimit(maxFieldBytes) {
		name, err := s.decoder.ReadValue()
		if err != nil {
			return err
		}
		switch {
		case string(unquote(name)) != "requests":
			err = s.readField(name)
		case seenRequests:
			err = s.reject(newFault(CodeInvalidRequest, `"requests" appears twice`))
		default:
			seenRequests = true
			err = s.readRequests()
		}
		if err != nil {
			return err
		}
	}
	if _, err := s.decoder.ReadToken(); err != nil {
		return err
	}
	s.fields = append(s.fields, '}')
	if _, err := s.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return s.reject(newFault(CodeInvalidJSON, "the request has data after its JSON object"))
	}
	if f := checkObject(s.fields, s.limits.Depth); f != nil {
		return s.reject(f)
	}
	return nil
}

func (s *splitter) readField(name []byte) error {
	if len(s.fields) > 1 {
		s.fields = append(s.fields, ',')
	}
	s.fields = append(append(s.fields, name...), ':')
	value, err := s.decoder.ReadValue()
	s.fields = appendCompact(s.fields, value)
	if len(s.fields) > maxFieldBytes {
		return s.newTooLargeError()
	}
	return err
}

func (s *splitter) readRequests() error {
	if open, err := s.decoder.ReadToken(); err != nil || open.Kind() == 'n' {
		return err
	} else if open.Kind() != '[' {
		return s.reject(newFault(CodeInvalidRequest, "requests must be an array"))
	}
	s.requestCount = 0
	s.inRequests = true
	for s.extendReadLimit(s.limits.RowBytes); s.decoder.PeekKind() != ']'; s.extendReadLimit(s.limits.RowBytes) {
		row, err := s.decoder.ReadValue()
		if err != nil {
			return err
		}
		if s.requestCount == s.limits.Rows {
			return s.reject(newTooManyRowsFault(s.limits.Rows))
		}
		before := len(s.pending)
		s.pending = appendCompact(s.pending, row)
		if int64(len(s.pending)-before) > s.limits.RowBytes {
			return s.newTooLargeError()
		}
		s.requestCount++
		s.pending = append(s.pending, '\n')
		if len(s.pending) >= spoolBufferBytes && s.flush() != nil {
			return s.spoolErr
		}
	}
	s.inRequests = false
	if _, err := s.decoder.ReadToken(); err != nil {
		return err
	}
	return s.flush()
}

func (s *splitter) flush() error {
	if len(s.pending) > 0 {
		_, s.spoolErr = s.spool.Write(s.pending)
		s.pending = s.pending[:0]
	}
	return s.spoolErr
}

func (s *splitter) newTooLargeError() error {
	if s.inRequests {
		return s.reject(newRowTooLargeFault(s.limits.RowBytes))
	}
	return s.reject(
		newFault(
			CodeInvalidRequest,
			"the fields besides requests are larger than the limit of %s",
			formatBytes(maxFieldBytes),
		),
	)
}

// reject converts f to an error that names the element of `requests` being read, if there is one.
func (s *splitter) reject(f *fault) error {
	if !s.inRequests {
		return f.toInvalidError(0)
	}
	f.message = formatRequestIndex(s.requestCount+1) + ": " + f.message
	return f.toInvalidError(s.requestCount + 1)
}
