package main

import (
	"bytes"
	"context"
	"encoding/json/v2"
	"regexp"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/tidwall/gjson"

	"github.com/barge/barge/e2e/harness"
	"github.com/barge/barge/shared/client"
)

// These interfaces start and end with Go values, so encoding the rows and decoding the results are timed.

var natsURLPattern = regexp.MustCompile(`nats://[\d.:]+`)

func prepareTypedNATS(t *trial, s rowSet) func() resultParser {
	conn, err := nats.Connect(natsURLPattern.FindString(t.server.Stderr()), nats.UserInfo("default", harness.Key))
	t.requireNoError(err)
	t.Cleanup(conn.Close)
	batches := client.New(conn)
	rows := harness.Decode[client.NewBatch](t, s.formatInline())
	return func() resultParser {
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
		defer cancel()
		batch, err := batches.Create(ctx, rows)
		t.requireNoError(err)
		_, err = batches.Wait(ctx, batch.ID)
		t.requireNoError(err)
		var results []*client.Result
		for result, err := range batches.Results(ctx, batch.ID) {
			t.requireNoError(err)
			results = append(results, result)
		}
		return newTypedParser(results)
	}
}

func prepareTypedHTTP(t *trial, s rowSet) func() resultParser {
	r := t.newBatchRun(input{ids: s.ids})
	rows := harness.Decode[client.NewBatch](t, s.formatInline())
	return func() resultParser {
		body, err := json.Marshal(rows)
		t.requireNoError(err)
		r.batch = t.client.Create(string(body))
		r.downloadResults()
		var results []*client.Result
		for line := range bytes.Lines(r.output.Bytes()) {
			result := &client.Result{}
			t.requireNoError(json.Unmarshal(line, result))
			results = append(results, result)
		}
		return newTypedParser(results)
	}
}

func newTypedParser(results []*client.Result) resultParser {
	return func() []rowResult {
		all := make([]rowResult, len(results))
		for i, result := range results {
			all[i].id = result.CustomID
			if result.Succeeded() {
				all[i].output = extractOutput(gjson.ParseBytes(result.Response.Body))
			}
		}
		return all
	}
}
