package harness

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

// Client calls a batch server. Its methods fail the test when a call does not
// succeed; Do returns any status, and Try any error too.
type Client struct {
	// URL is the server's origin, without "/v1".
	URL string

	t      T
	header http.Header
}

// NewClient returns a client that sends key as its bearer token.
func NewClient(t T, url, key string) *Client {
	return (&Client{URL: url, t: t, header: http.Header{}}).As(key)
}

// As returns a client with another key.
func (c *Client) As(key string) *Client { return c.With("Authorization", "Bearer "+key) }

// With returns a client that also sends a header. An empty value removes it.
func (c *Client) With(name, value string) *Client {
	other := &Client{URL: c.URL, t: c.t, header: c.header.Clone()}
	other.header.Set(name, value)
	if value == "" {
		other.header.Del(name)
	}
	return other
}

// For returns a client that reports to another test, such as a subtest.
func (c *Client) For(t T) *Client { return &Client{URL: c.URL, t: t, header: c.header} }

// Response is a fully read HTTP response.
type Response struct {
	Status int
	Header http.Header
	Body   string
}

// Get reads a field of a JSON body by its gjson path.
func (r Response) Get(path string) gjson.Result { return gjson.Get(r.Body, path) }

func (r Response) String() string { return fmt.Sprintf("%d %.1000s", r.Status, r.Body) }

var transport = &http.Transport{
	MaxIdleConnsPerHost: 1024, DisableCompression: true, ResponseHeaderTimeout: WaitTimeout,
	ReadBufferSize: 32 << 10, WriteBufferSize: 32 << 10,
}

// Open sends a request and leaves the response for the caller to read and close.
// A body that is not nil, a string or an io.Reader is sent as JSON.
func (c *Client) Open(method, path string, body any) (*http.Response, error) {
	var reader io.Reader
	switch body := body.(type) {
	case nil:
	case string:
		reader = strings.NewReader(body)
	case io.Reader:
		reader = body
	default:
		encoded, err := json.Marshal(body)
		if err != nil {
			return nil, err
		}
		reader = bytes.NewReader(encoded)
	}
	request, err := http.NewRequest(method, c.URL+path, reader)
	if err != nil {
		return nil, err
	}
	if sized, ok := reader.(interface{ Size() int64 }); ok {
		request.ContentLength = sized.Size()
	}
	request.Header = c.header.Clone()
	if reader != nil && request.Header.Get("Content-Type") == "" {
		request.Header.Set("Content-Type", "application/json")
	}
	return transport.RoundTrip(request)
}

// Try sends a request and returns any transport error. It is safe on any goroutine.
func (c *Client) Try(method, path string, body any) (Response, error) {
	response, err := c.Open(method, path, body)
	if err != nil {
		return Response{}, fmt.Errorf("%s %s: %w", method, path, err)
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	return Response{Status: response.StatusCode, Header: response.Header, Body: string(content)}, err
}

// Do sends a request and returns the response, whatever its status.
func (c *Client) Do(method, path string, body any) Response {
	c.t.Helper()
	response, err := c.Try(method, path, body)
	RequireNoError(c.t, err)
	return response
}

// DoOK sends a request and stops the test unless the status is 200.
func (c *Client) DoOK(method, path string, body any) Response {
	c.t.Helper()
	response := c.Do(method, path, body)
	if response.Status != http.StatusOK {
		c.t.Fatalf("%s %s: %s", method, path, response)
	}
	return response
}

// Get returns the body of a GET that must succeed.
func (c *Client) Get(path string) string {
	c.t.Helper()
	return c.DoOK(http.MethodGet, path, nil).Body
}

// Decode parses JSON, or fails the test.
func Decode[V any](t T, text string) (value V) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("decode %T: %v in %.500q", value, err, text)
	}
	return value
}
