package routes

import (
	"encoding/json/v2"
	"net/http"

	"github.com/barge/barge/api-gateway/internal/httpapi"
	"github.com/barge/barge/shared/api"
)

var uploads = httpapi.Group{Name: "Uploads", Routes: []httpapi.Route{
	{
		Method: http.MethodPost, Path: "/v1/uploads", Name: "createUpload", Summary: "Start a file that is sent in parts",
		Request: httpapi.JSON[api.CreateUploadRequest](), Response: httpapi.JSON[api.Upload](), Handle: createUpload,
	},
	{
		Method: http.MethodPost, Path: "/v1/uploads/{id}/parts", Name: "addUploadPart", Summary: "Send a part",
		Request: httpapi.Media[partForm](httpapi.MediaForm), Response: httpapi.JSON[api.UploadPart](), Handle: addUploadPart,
	},
	{
		Method:   http.MethodPost,
		Path:     "/v1/uploads/{id}/complete",
		Name:     "completeUpload",
		Summary:  "Join the parts into a file",
		Request:  httpapi.JSON[uploadCompletion](),
		Response: httpapi.JSON[api.Upload](),
		Handle:   completeUpload,
	},
	{
		Method: http.MethodPost, Path: "/v1/uploads/{id}/cancel", Name: "cancelUpload", Summary: "Cancel an upload",
		Response: httpapi.JSON[api.Upload](), Handle: httpapi.HandleByID(api.CancelUpload),
	},
}}

// partForm describes the form of addUploadPart.
type partForm struct {
	Data httpapi.Binary `json:"data"`
}

type uploadCompletion struct {
	PartIDs []string `json:"part_ids"`
	MD5     string   `json:"md5,omitzero"`
}

func createUpload(c *httpapi.RequestContext) error {
	var request api.CreateUploadRequest
	if err := c.Decode(&request, json.RejectUnknownMembers(true)); err != nil {
		return err
	}
	return c.Respond(c.Invoke(api.CreateUpload, request))
}

func addUploadPart(c *httpapi.RequestContext) error {
	part, err := c.OpenFormFile("data", func(_, _ string) error { return nil })
	if err != nil {
		return err
	}
	return c.Respond(c.InvokeWithBody(api.AddUploadPart, &api.ByID{ID: c.ID()}, part))
}

func completeUpload(c *httpapi.RequestContext) error {
	var body uploadCompletion
	if err := c.Decode(&body, json.RejectUnknownMembers(true)); err != nil {
		return err
	}
	return c.Respond(
		c.Invoke(api.CompleteUpload, api.CompleteUploadRequest{ID: c.ID(), PartIDs: body.PartIDs, MD5: body.MD5}),
	)
}
