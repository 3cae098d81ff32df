package config

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// reservedHeaders describe the connection or the body, or must differ for each request.
var reservedHeaders = []string{
	"Accept-Encoding", "Connection", "Content-Encoding", "Content-Length", "Content-Type", "Expect",
	"Idempotency-Key", "Keep-Alive", "Proxy-Connection", "Te", "Trailer", "Transfer-Encoding", "Upgrade",
	"X-Idempotency-Key",
}

func readHeaders(v value) http.Header {
	header := http.Header{}
	for _, m := range v.members() {
		var text string
		if !m.value.isAbsent() {
			m.value.path = v.path // the name may hold a secret, as in {Authorization:s3cret: x}
			text = m.value.text()
		}
		if err := addHeader(header, m.name.text(), text); err != nil {
			m.name.failf("%v", err)
		}
	}
	return header
}

// addHeader validates a field and adds it to header. The error quotes neither text nor an invalid name.
func addHeader(header http.Header, name, text string) error {
	if !httpguts.ValidHeaderFieldName(name) {
		return errors.New("expected a header such as `X-Team: research`, with no space or colon in its name")
	}
	name = http.CanonicalHeaderKey(name)
	text = strings.TrimSpace(text)
	switch {
	case slices.Contains(reservedHeaders, name):
		return fmt.Errorf("the header %s cannot be set, because it depends on the request or the connection", name)
	case header[name] != nil:
		return fmt.Errorf("the header %s is set twice", name)
	case text == "":
		return fmt.Errorf("the header %s has no value", name)
	case !httpguts.ValidHeaderFieldValue(text):
		return fmt.Errorf("the header %s cannot hold a line break or another control character", name)
	case name == "Host" && !httpguts.ValidHostHeader(text):
		return errors.New("the header Host must be a host name, with an optional port")
	}
	header.Set(name, text)
	return nil
}
