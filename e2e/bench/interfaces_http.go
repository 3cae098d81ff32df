package main

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/barge/barge/e2e/harness"
)

// prepareFileDownload times a batch until its output and error files are downloaded.
func (t *trial) prepareFileDownload(in input) func() resultParser {
	r := t.newBatchRun(in)
	return func() resultParser {
		r.run()
		return t.newJSONLParser(&r.output, &r.errorFile)
	}
}

func prepareFile(t *trial, s rowSet) func() resultParser {
	return t.prepareFileDownload(s.toBatchFile())
}

func prepareInline(t *trial, s rowSet) func() resultParser {
	return t.prepareFileDownload(
		input{
			ids:  s.ids,
			text: s.formatInline(),
			send: func(client *harness.Client, text string) harness.Batch { return client.Create(text) },
		},
	)
}

func prepareNative(t *trial, s rowSet) func() resultParser {
	run := prepareFile(t, s)
	return func() resultParser {
		read := run()
		if live := t.provider.Stats().DirectCalls; live > 0 {
			t.Fatalf("%d rows were direct calls, expected all to use the batch API", live)
		}
		return read
	}
}

func prepareMessageBatch(t *trial, s rowSet) func() resultParser {
	const batches = "/v1/messages/batches"
	r := t.newBatchRun(
		input{ids: s.ids, text: s.formatMessageBatch(), send: func(client *harness.Client, text string) harness.Batch {
			return harness.Batch{ID: client.DoOK(http.MethodPost, batches, text).Get("id").Str}
		}},
	)
	return func() resultParser {
		r.submit()
		r.awaitEnd()
		t.download(batches+"/"+r.batch.ID+"/results", &r.output)
		return newMessagesParser(&r.output)
	}
}

// prepareCSVDownload times a batch until its CSV export is downloaded.
func (t *trial) prepareCSVDownload(in input, outputColumn string) func() resultParser {
	r := t.newBatchRun(in)
	return func() resultParser {
		r.submit()
		r.awaitEnd()
		t.download("/v1/batches/"+r.batch.ID+"/results?format=csv", &r.output)
		return t.newCSVParser(&r.output, outputColumn)
	}
}

func prepareCSV(t *trial, s rowSet) func() resultParser {
	create := harness.NewBatch{Model: s.model, Endpoint: s.endpoint()}
	return t.prepareFileDownload(input{ids: s.ids, text: s.formatCSV(), send: uploadAndCreate("rows.csv", create)})
}

// preparePanel sends the panel's requests, from the upload of a CSV file to the download of the CSV export.
func preparePanel(t *trial, s rowSet) func() resultParser {
	cookie, _, _ := strings.Cut(t.client.With("X-Barge-Panel", "1").
		DoOK(http.MethodPost, "/session", `{"key":"`+harness.Key+`"}`).Header.Get("Set-Cookie"), ";")
	send := func(client *harness.Client, text string) harness.Batch {
		page := client.With("Authorization", "").With("Cookie", cookie).With("X-Barge-Panel", "1")
		file := page.Upload("rows.csv", text)
		options := harness.NewBatch{Model: s.model, Endpoint: s.endpoint()}
		page.Get("/panel/files/" + file)
		page.DoOK(http.MethodPost, "/panel/files/"+file+"/preview", options)
		options.InputFileID = file
		defer page.DoOK(http.MethodDelete, "/v1/files/"+file, nil)
		return page.With("Idempotency-Key", file).Create(options)
	}
	return t.prepareCSVDownload(input{ids: s.ids, text: s.formatCSV(), send: send}, "barge_answer")
}

// prepareSchema has each response validated against a schema, and exports its one field.
func prepareSchema(t *trial, s rowSet) func() resultParser {
	const schema = `{"type":"object","properties":{"text":{"type":"string","minLength":1}},` +
		`"required":["text"],"additionalProperties":false}`
	send := func(client *harness.Client, text string) harness.Batch {
		return client.Create(struct {
			harness.NewBatch
			Schema json.RawMessage `json:"schema"`
		}{
			InputFileID: client.Upload("rows.csv", text),
			Model:       s.model,
			Schema:      json.RawMessage(schema),
		})
	}
	return t.prepareCSVDownload(input{ids: s.ids, text: s.formatCSV(), send: send}, "barge_text")
}

func (t *trial) download(path string, to *bytes.Buffer) {
	response, err := t.client.Open(http.MethodGet, path, nil)
	t.requireNoError(err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		t.Fatalf("GET %s: %s", path, response.Status)
	}
	_, err = to.ReadFrom(response.Body)
	t.requireNoError(err)
}
