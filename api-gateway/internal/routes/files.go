package routes

import (
	"io"
	"net/http"
	"strconv"

	"github.com/barge/barge/api-gateway/internal/anthropic"
	"github.com/barge/barge/api-gateway/internal/httpapi"
	"github.com/barge/barge/shared/access"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/export"
	"github.com/barge/barge/shared/store"
)

// fileHandlers download a file's content from storage, without RPC.
type fileHandlers struct {
	records  *store.Store
	messages messageHandlers
}

func newFileGroup(records *store.Store, results *export.Source) httpapi.Group {
	h := fileHandlers{records: records, messages: messageHandlers{results: results}}
	return httpapi.Group{Name: "Files", Authenticate: authenticateOpenAICaller, Routes: []httpapi.Route{
		{
			Method: http.MethodPost, Path: "/v1/files", Name: "createFile", Summary: "Upload a file",
			Params:  []httpapi.Param{idempotencyKeyParam},
			Request: httpapi.Media[fileForm](httpapi.MediaForm), Response: httpapi.JSON[api.File](), Handle: createFile,
		},
		{
			Method: http.MethodGet, Path: "/v1/files", Name: "listFiles", Summary: "List files",
			Params: []httpapi.Param{
				httpapi.Query[string]("after", "The id of the last file of the page before.").OrEmpty(),
				httpapi.Query[int]("limit", "From 1 to 10,000, which is the default.").OrEmpty(),
				httpapi.Query[string]("order", "By creation time: desc (the default) or asc.").OrEmpty(),
				httpapi.Query[string]("purpose", "Only files with this purpose.").OrEmpty(),
			},
			Response: httpapi.JSON[api.List[api.File]](), Handle: listFiles,
		},
		{
			Method: http.MethodGet, Path: "/v1/files/{id}", Name: "getFile", Summary: "Get a file",
			Response: httpapi.JSON[api.File](), Handle: httpapi.HandleByID(api.GetFile),
		},
		{
			Method: http.MethodGet, Path: "/v1/files/{id}/content", Name: "downloadFile", Summary: "Download a file",
			Params:   []httpapi.Param{httpapi.RangeParam},
			Response: httpapi.Media[httpapi.Binary](httpapi.MediaBytes), Handle: h.downloadFile,
		},
		{
			Method: http.MethodDelete, Path: "/v1/files/{id}", Name: "deleteFile", Summary: "Delete a file",
			Response: httpapi.JSON[api.Deleted](), Handle: httpapi.HandleByID(api.DeleteFile),
		},
	}}
}

// fileForm describes the form of createFile.
type fileForm struct {
	File    httpapi.Binary `json:"file"`
	Purpose string         `json:"purpose"`
	Anchor  string         `json:"expires_after[anchor],omitzero"`
	Seconds int64          `json:"expires_after[seconds],omitzero"`
}

// authenticateOpenAICaller rejects Anthropic's SDKs, whose Files API has the same paths but different objects.
func authenticateOpenAICaller(c *httpapi.RequestContext) (api.Caller, error) {
	if c.IsAnthropic() && !namesMessageBatch(c) {
		return api.Caller{}, api.Errorf(
			http.StatusNotFound,
			"unknown_url",
			"Barge does not serve Anthropic's Files API. A message batch carries its requests itself.",
		)
	}
	return httpapi.AuthenticateByKey(c)
}

// namesMessageBatch reports whether the path's {id} is that of a message batch. LiteLLM uses it as the id of the
// batch's output file.
func namesMessageBatch(c *httpapi.RequestContext) bool { return anthropic.BatchID(c.ID()) != c.ID() }

func createFile(c *httpapi.RequestContext) error {
	request := &api.CreateFileRequest{Idempotency: c.Idempotency()}
	file, err := c.OpenFormFile("file", func(name, value string) error { return setFileField(request, name, value) })
	if err != nil {
		return err
	}
	request.Filename = file.Filename
	return c.Respond(c.InvokeWithBody(api.CreateFile, request, file))
}

func setFileField(request *api.CreateFileRequest, name, value string) (err error) {
	expiry := func() *api.ExpiresAfter {
		if request.ExpiresAfter == nil {
			request.ExpiresAfter = &api.ExpiresAfter{}
		}
		return request.ExpiresAfter
	}
	switch name {
	case "purpose":
		request.Purpose = value
	case "expires_after[anchor]", "expires_after.anchor":
		expiry().Anchor = value
	case "expires_after[seconds]", "expires_after.seconds":
		expiry().Seconds, err = strconv.ParseInt(value, 10, 64)
		if err != nil {
			return api.BadParam("expires_after.seconds", "%s must be a whole number; got %.40q.", name, value)
		}
	}
	return nil
}

func listFiles(c *httpapi.RequestContext) error {
	limit, err := c.QueryInt("limit")
	if err != nil {
		return err
	}
	return c.Respond(c.Invoke(api.ListFiles, api.ListFilesRequest{
		After: c.HTTP.Query("after"), Limit: limit, Order: c.HTTP.Query("order"), Purpose: c.HTTP.Query("purpose"),
	}))
}

func (h fileHandlers) downloadFile(c *httpapi.RequestContext) error {
	if namesMessageBatch(c) {
		return handleMessageBatch(h.messages.getMessageResults)(c)
	}
	file, err := access.ReadFile(c.Context, h.records, c.Caller, c.ID())
	if err != nil {
		return err
	}
	writeFrom := func(w io.Writer, offset int64) error {
		_, err := h.records.Blobs.Open(c.Context, file.Content, offset).WriteTo(w)
		return err
	}
	return c.DownloadStored(file.Name, httpapi.MediaBytes, file.ID, file.Content.Bytes, writeFrom)
}
