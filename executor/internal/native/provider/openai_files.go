package provider

import (
	"bytes"
	"context"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/syncutil"
)

// fileExpirySeconds is 30 days, the most that Azure allows.
const fileExpirySeconds = "2592000"

type openAIFile struct {
	ID     string `json:"id"`
	Name   string `json:"filename"`
	Status string `json:"status"`
}

func formatFileName(marker string) string { return marker + ".jsonl" }

func (o openAIAPI) Upload(ctx context.Context, request *CreateRequest) (string, error) {
	var frame bytes.Buffer // the form without the file's content; writes to it cannot fail
	form := multipart.NewWriter(&frame)
	_ = form.WriteField("purpose", "batch")
	if o.client.BatchAPI().ExpiresFiles {
		_ = form.WriteField("expires_after.anchor", "created_at")
		_ = form.WriteField("expires_after.seconds", fileExpirySeconds)
	}
	_, _ = form.CreateFormFile("file", formatFileName(request.Marker))
	headerSize := frame.Len()
	_ = form.Close()
	var file openAIFile
	err := o.callJSON(ctx, upstream.ProviderRequest{
		Method:      http.MethodPost,
		Route:       "/v1/files",
		ContentType: form.FormDataContentType(),
		Size:        int64(frame.Len()) + request.Content.Size(),
		Body: io.MultiReader(
			bytes.NewReader(frame.Bytes()[:headerSize]),
			request.Content,
			bytes.NewReader(frame.Bytes()[headerSize:]),
		),
	}, &file)
	if err != nil {
		return "", err
	}
	if !identifierPattern.MatchString(file.ID) {
		return "", NewMalformedError("to an upload has no valid file ID")
	}
	return o.waitForImport(ctx, file)
}

// waitForImport polls until file is imported, because Azure accepts no batch before then. It
// returns the file's ID even if a poll fails, so that the caller can delete the file.
func (o openAIAPI) waitForImport(ctx context.Context, file openAIFile) (string, error) {
	fileID := file.ID
	request := upstream.ProviderRequest{Method: http.MethodGet, Route: "/v1/files/" + fileID}
	start := time.Now()
	for file.Status == "pending" || file.Status == "running" {
		if time.Since(start) > o.settings.Timeout {
			return "", NewMalformedError("shows an upload as " + file.Status + " for longer than the upstream's timeout")
		}
		if err := syncutil.Sleep(ctx, min(time.Second, o.settings.Native.PollInterval)); err != nil {
			return fileID, err
		}
		if err := o.callJSON(ctx, request, &file); err != nil {
			return fileID, err
		}
	}
	return fileID, nil
}

func (o openAIAPI) Remove(ctx context.Context, artifacts Artifacts) (err error) {
	if artifacts.InputFile == "" { // the upload may have succeeded although its response was lost
		if artifacts.InputFile, err = o.findFile(ctx, formatFileName(artifacts.Marker)); err != nil {
			return err
		}
	}
	for _, file := range append([]string{artifacts.InputFile}, artifacts.ResultFiles...) {
		if file != "" && err == nil {
			err = o.deleteIfExists(ctx, "/v1/files/"+file)
		}
	}
	return err
}

// findFile returns the ID of the batch input file with name, or "" if there is none.
func (o openAIAPI) findFile(ctx context.Context, name string) (id string, err error) {
	isMatch := func(file openAIFile) bool { return file.Name == name && identifierPattern.MatchString(file.ID) }
	for after := ""; ; {
		files, hasMore, err := o.fetchPage[openAIFile](ctx, "/v1/files", url.Values{"purpose": {"batch"}}, "after", after)
		if index := slices.IndexFunc(files, isMatch); index >= 0 {
			return files[index].ID, nil
		}
		if err != nil || !hasMore || files[len(files)-1].ID == after {
			return "", err
		}
		after = files[len(files)-1].ID
	}
}
