package handler_test

import (
	"bytes"
	"crypto/md5"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/result"
	"github.com/barge/barge/shared/service/servicetest"
)

func TestCreateStoresInlineRowsWithFieldsThatFollowThem(t *testing.T) {
	runWithFixture(t, func(f fixture) {
		const rowCount = 3 // together they exceed the spool's memory limit
		row := `{"prompt":"` + strings.Repeat("x", 400<<10) + `"}`
		requests := strings.Join(slices.Repeat([]string{row}, rowCount), ",")
		id := f.createBatch(api.Idempotency{}, `{"requests":[`+requests+`],"model":"m","completion_window":"2h"}`)

		record := f.getRecord(id)
		f.expectEqual("status", record.Status, batch.InProgress)
		f.expectEqual("owner", record.Workspace+"/"+record.Key, "red/ci")
		f.expectEqual("window", record.ExpiresAt.Sub(record.CreatedAt), 2*time.Hour)
		lines, err := io.ReadAll(f.env.Store.Blobs.Open(f.Context(), record.Lines, 0))
		servicetest.Must(f, err)
		f.expectEqual("stored row count", bytes.Count(lines, []byte(`"model":"m"`)), rowCount)
		inputFile := f.mustCall(api.GetFile, member, api.ByID{ID: record.InputFileID})
		f.expectEqual("input file size", inputFile.Bytes, int64(len(lines)))
	})
}

func TestCreateStoresOptionsUnlessTheyAreLarge(t *testing.T) {
	runWithFixture(t, func(f fixture) {
		const params = `"params":{"seed":9007199254740993,"user":"\u00e9"}`
		small := f.getRecord(f.createBatch(api.Idempotency{}, newBody(params)))
		f.expectEqual("small options", small.Options, `{"model":"m",`+params+`}`)
		large := f.getRecord(f.createBatch(api.Idempotency{}, newBody(`"system":"`+strings.Repeat("s", 64<<10)+`"`)))
		f.expectEqual("large options", large.Options, "")
	})
}

func TestCreateRunsFromUploadedBatchLinesInPlace(t *testing.T) {
	runWithFixture(t, func(f fixture) {
		const line = `{"custom_id":"a","method":"POST","url":"/v1/embeddings","body":{"model":"m","input":"x"}}` + "\n"
		upload := f.mustCall(api.CreateUpload, member, api.CreateUploadRequest{
			Bytes: int64(len(line)), Filename: "in.jsonl", Purpose: batch.PurposeBatch,
		})
		completion := api.CompleteUploadRequest{ID: upload.ID}
		for _, content := range []string{line[:10], line[10:]} {
			part, err := api.AddUploadPart.Send(
				f.Context(), f.env.RPC, member, &api.ByID{ID: upload.ID}, strings.NewReader(content))
			servicetest.Must(f, err)
			completion.PartIDs = append(completion.PartIDs, part.ID)
		}
		completion.MD5 = "00"
		f.expectRejection(api.CompleteUpload, member, completion, "invalid_value")
		completion.MD5 = fmt.Sprintf("%X", md5.Sum([]byte(line)))
		file, err := f.env.Store.Files.Get(f.Context(), f.mustCall(api.CompleteUpload, member, completion).File.ID)
		servicetest.Must(f, err)

		for _, isCopied := range []bool{false, true} {
			body := fmt.Sprintf(`{"input_file_id":%q,"copy_input_file":%t}`, file.ID, isCopied)
			record := f.getRecord(f.createBatch(api.Idempotency{}, body))
			f.expectEqual("blob id", record.Lines.ID, file.Content.ID)
			f.expectEqual("OwnsInputFile", record.OwnsInputFile, isCopied)
			f.expectEqual("has another input file", record.InputFileID != file.ID, isCopied)
		}
	})
}

func TestRejectedCreateStoresNothingAndLeavesKeyUnused(t *testing.T) {
	runWithFixture(t, func(f fixture) {
		key := api.Idempotency{IdempotencyKey: "key"}
		restricted := api.Caller{Workspace: "red", Key: "ci", Models: []string{"other"}}
		for _, testCase := range []struct {
			caller             api.Caller
			body, expectedCode string
		}{
			{caller: admin, body: newBody(), expectedCode: "admin_key"},
			{caller: restricted, body: newBody(), expectedCode: "model_not_allowed"},
			{caller: member, body: `{"model":"unrouted","requests":[{"prompt":"p"}]}`, expectedCode: "model_not_found"},
			{caller: member, body: `{"model":"m"}`, expectedCode: "invalid_value"},
			{caller: member, body: newBody(`"priority":6`), expectedCode: "invalid_value"},
			{caller: member, body: newBody(`"unknown_field":1`), expectedCode: "invalid_value"},
			{caller: member, body: newBody(`"cron":"* *"`), expectedCode: "invalid_value"},
		} {
			_, err := f.sendCreate(testCase.caller, key, testCase.body)
			f.expectErrorCode(err, testCase.expectedCode)
		}
		f.expectEqual("batch count", f.countBatches(), 0)
		f.createBatch(key, newBody(`"priority":5`))
	})
}

func TestIdempotencyKeyIdentifiesOneBatchPerWorkspace(t *testing.T) {
	runWithFixture(t, func(f fixture) {
		key := api.Idempotency{IdempotencyKey: "key"}
		var creates errgroup.Group
		for range 8 {
			creates.Go(func() error {
				_, err := f.sendCreate(member, key, newBody())
				return err
			})
		}
		servicetest.Must(f, creates.Wait())
		f.expectEqual("batch count", f.countBatches(), 1)
		id := f.mustCall(api.FindBatch, member, api.FindBatchRequest{IdempotencyKey: "key"}).ID
		f.expectEqual("id of a repeat", f.createBatch(key, newBody()), id)

		_, err := f.sendCreate(member, key, newBody(`"priority":1`))
		f.expectErrorCode(err, "idempotency_key_reused")
		_, err = f.sendCreate(otherMember, key, newBody())
		servicetest.Must(f, err)
		f.expectEqual("batch count with a second workspace", f.countBatches(), 2)

		f.updateRecord(id, func(record *batch.Record) { record.End(batch.Totals{}, "", "", time.Now()) })
		f.mustCall(api.DeleteBatch, member, api.ByID{ID: id})
		_, err = f.sendCreate(member, key, newBody())
		f.expectErrorCode(err, "idempotency_key_reused")
	})
}

func TestSDKRetryIsDeduplicatedWithinReplayWindow(t *testing.T) {
	runWithFixture(t, func(f fixture) {
		retried := api.Idempotency{Retried: true}
		f.createBatch(api.Idempotency{}, newBody())
		id := f.createBatch(api.Idempotency{}, newBody())
		f.expectEqual("batch count after two originals", f.countBatches(), 2)
		time.Sleep(14 * time.Minute)
		f.expectEqual("id of a retry after 14m", f.createBatch(retried, newBody()), id)
		time.Sleep(2 * time.Minute)
		f.createBatch(retried, newBody())
		f.expectEqual("batch count after a retry at 16m", f.countBatches(), 3)
	})
}

// endWithErrors ends a batch with an error file that has the given error code for each row.
func (f fixture) endWithErrors(id string, codes ...string) {
	content := f.env.Store.Blobs.Create(f.Context(), ids.Blob.New(), disk.Input)
	for i, code := range codes {
		line := result.Line{CustomID: []byte(`"id"`), Error: &result.Error{Code: code}}
		line.Generation.Row = i + 1
		servicetest.Must(f, content.WriteLine(i+1, line.Encode()))
	}
	file := &batch.File{ID: ids.File.New(), Workspace: member.Workspace, BatchID: id, Content: content.Seal()}
	servicetest.Must(f, f.env.Store.AddPendingFile(f.Context(), file, content))
	f.updateRecord(id, func(record *batch.Record) {
		record.End(batch.Totals{DeadLetters: len(codes)}, "", file.ID, time.Now())
	})
}

func TestRetryCopiesFailedRowsUnderCurrentLimits(t *testing.T) {
	runWithFixture(t, func(f fixture) {
		const body = `{"model":"m","priority":5,"requests":[{"prompt":"first"},{"prompt":"second"},{"prompt":"third"}]}`
		request := api.RetryBatchRequest{ID: f.createBatch(api.Idempotency{}, body), IdempotencyKey: "retry"}
		f.expectRejection(api.RetryBatch, member, request, "invalid_state")
		f.endWithErrors(request.ID, "server_error", result.CodeSkipped, result.CodeCancelled)
		f.expectRejection(api.RetryBatch, otherMember, request, "not_found")
		f.setConfig(strings.Replace(testConfig, "max_priority: 5", "max_priority: 2", 1))

		record := f.getRecord(f.mustCall(api.RetryBatch, member, request).ID)
		f.expectEqual("RetryOf", record.RetryOf, request.ID)
		f.expectEqual("priority", record.Priority, 2)
		f.expectEqual("model use", record.Models[0], batch.ModelUse{Name: "m", FirstLine: 1, Rows: 2})
		lines, err := io.ReadAll(f.env.Store.Blobs.Open(f.Context(), record.Lines, 0))
		servicetest.Must(f, err)
		prompts := regexp.MustCompile("first|second|third").FindAllString(string(lines), -1)
		prompts = slices.Compact(prompts) // a line has its prompt in the body and in the source
		f.expectEqual("prompts", strings.Join(prompts, ","), "first,third")
		f.expectEqual("id of a repeat", f.mustCall(api.RetryBatch, member, request).ID, record.ID)

		f.updateRecord(record.ID, func(record *batch.Record) { record.End(batch.Totals{Succeeded: 2}, "", "", time.Now()) })
		f.expectRejection(api.RetryBatch, member, api.RetryBatchRequest{ID: record.ID}, "nothing_to_retry")
	})
}

func TestTemplateIsScheduledAndManualRunBelongsToCaller(t *testing.T) {
	runWithFixture(t, func(f fixture) {
		template := f.getRecord(f.createBatch(api.Idempotency{}, newBody(`"cron":"0 * * * *"`)))
		f.expectEqual("status", template.Status, batch.Scheduled)
		f.expectEqual("NextRunAt", template.Schedule.NextRunAt.Unix(), time.Now().Truncate(time.Hour).Add(time.Hour).Unix())

		secondKey := api.Caller{Workspace: "red", Key: "second"}
		run := f.getRecord(f.mustCall(api.RunTemplate, secondKey, api.RunTemplateRequest{ID: template.ID}).ID)
		f.expectEqual("status of the run", run.Status, batch.InProgress)
		f.expectEqual("key of the run", run.Key, "second")
		f.expectEqual("blob of the run", run.Lines.ID, template.Lines.ID)
		f.expectRejection(api.RunTemplate, member, api.RunTemplateRequest{ID: run.ID}, "invalid_state")
	})
}
