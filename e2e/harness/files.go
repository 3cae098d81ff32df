package harness

import (
	"fmt"
	"io"
	"net/http"
	"strings"
)

const multipartBoundary = "e2e-5f0c1d7a9b3e4c6f8a2d"

// TryUpload streams a file to POST /v1/files. It sends a Content-Length if
// content has a Size method, and is safe on any goroutine.
func (c *Client) TryUpload(name string, content io.Reader) (Response, error) {
	formPrefix := fmt.Sprintf("--%[1]s\r\nContent-Disposition: form-data; name=\"purpose\"\r\n\r\nbatch\r\n"+
		"--%[1]s\r\nContent-Disposition: form-data; name=\"file\"; filename=%[2]q\r\n"+
		"Content-Type: application/octet-stream\r\n\r\n", multipartBoundary, name)
	formSuffix := "\r\n--" + multipartBoundary + "--\r\n"
	form := io.MultiReader(strings.NewReader(formPrefix), content, strings.NewReader(formSuffix))
	if sized, ok := content.(interface{ Size() int64 }); ok {
		form = sizedReader{Reader: form, size: int64(len(formPrefix)+len(formSuffix)) + sized.Size()}
	}
	return c.With("Content-Type", "multipart/form-data; boundary="+multipartBoundary).
		Try(http.MethodPost, "/v1/files", form)
}

type sizedReader struct {
	io.Reader
	size int64
}

func (r sizedReader) Size() int64 { return r.size }

// Upload stores a file and returns its id.
func (c *Client) Upload(name, content string) string {
	c.t.Helper()
	return c.UploadFrom(name, strings.NewReader(content))
}

// UploadFrom is Upload for content that is streamed.
func (c *Client) UploadFrom(name string, content io.Reader) string {
	c.t.Helper()
	response, err := c.TryUpload(name, content)
	RequireNoError(c.t, err)
	if response.Status != http.StatusOK {
		c.t.Fatalf("upload %s: %s", name, response)
	}
	return response.Get("id").Str
}

// Content returns a file's bytes, and nothing for an empty id.
func (c *Client) Content(fileID string) string {
	c.t.Helper()
	var content strings.Builder
	c.Download(fileID, &content)
	return content.String()
}

// Download is Content for a file that is streamed.
func (c *Client) Download(fileID string, destination io.Writer) {
	c.t.Helper()
	if fileID == "" {
		return
	}
	response, err := c.Open(http.MethodGet, "/v1/files/"+fileID+"/content", nil)
	RequireNoError(c.t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		c.t.Fatalf("download %s: %s", fileID, response.Status)
	}
	_, err = io.Copy(destination, response.Body)
	RequireNoError(c.t, err)
}
