package handler_test

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/barge/barge/shared/admission"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/service/servicetest"
)

// setLimits adds settings, each followed by a comma, to member's workspace.
func (f fixture) setLimits(settings string) {
	f.setConfig(strings.Replace(testConfig, "max_priority", settings+" max_priority", 1))
}

func (f fixture) sendFile(key string, byteCount int) (*api.File, error) {
	request := &api.CreateFileRequest{IdempotencyKey: key, Filename: "a.txt", Purpose: "user_data"}
	content := strings.NewReader(strings.Repeat("x", byteCount))
	return api.CreateFile.Send(f.Context(), f.env.RPC, member, request, content)
}

func (f fixture) getUsage() *api.UsageReport {
	return f.mustCall(api.GetUsage, member, api.UsageRequest{})
}

func TestMaxActiveBatchesAppliesToEveryCreate(t *testing.T) {
	runWithFixture(t, func(f fixture) {
		f.setLimits("max_active_batches: 1,")
		templateID := f.createBatch(api.Idempotency{}, newBody(`"cron":"* * * * *"`))
		firstKey := api.Idempotency{IdempotencyKey: "first"}
		id := f.createBatch(firstKey, newBody())
		f.expectEqual("the id of a replay", f.createBatch(firstKey, newBody()), id)

		secondKey := api.Idempotency{IdempotencyKey: "second"}
		_, err := f.sendCreate(member, secondKey, newBody())
		f.expectErrorCode(err, admission.CodeActiveBatchLimit)
		f.expectRejection(api.RunTemplate, member, api.RunTemplateRequest{ID: templateID}, admission.CodeActiveBatchLimit)
		usage := f.getUsage()
		f.expectEqual("the usage", [2]int{usage.ActiveBatches, *usage.MaxActiveBatches}, [2]int{1, 1})
		time.Sleep(time.Minute)
		message := f.getBatch(member, templateID).Waiting.Message
		f.expectEqual("whether the template names the limit", strings.Contains(message, "max_active_batches"), true)

		f.updateRecord(id, func(record *batch.Record) { record.End(batch.Totals{}, "", "", time.Now()) })
		f.createBatch(secondKey, newBody(`"priority":1`)) // the rejected request has not used the key
	})
}

// Each Creator stands for a process, since they share nothing but JetStream and its records.
func TestConcurrentCreatesReachTheLimitExactly(t *testing.T) {
	runWithFixture(t, func(f fixture) {
		f.setLimits("max_active_batches: 7,")
		var createdCount atomic.Int32
		var creates sync.WaitGroup
		for range 12 {
			creator := &admission.Creator{Config: f.env.Config, Store: f.env.Store, Budget: f.env.Budget, Disk: f.env.Disk}
			creates.Go(func() {
				err := creator.Create(f.Context(), admission.Request{Caller: member, Record: &batch.Record{ID: ids.Batch.New()}})
				if err == nil {
					createdCount.Add(1)
				} else {
					f.expectErrorCode(err, admission.CodeActiveBatchLimit)
				}
			})
		}
		creates.Wait()
		f.expectEqual("created batches", createdCount.Load(), 7)
	})
}

func TestClaimOfADeadProcessExpires(t *testing.T) {
	runWithFixture(t, func(f fixture) {
		f.setLimits("max_active_batches: 1,")
		dead := &admission.Creator{Config: f.env.Config, Store: f.env.Store}
		_, err := dead.Claim(f.Context(), admission.Demand{Workspace: member.Workspace, IsBatch: true})
		servicetest.Must(f, err)
		_, err = f.sendCreate(member, api.Idempotency{}, newBody())
		f.expectErrorCode(err, admission.CodeActiveBatchLimit)
		time.Sleep(time.Minute)
		f.createBatch(api.Idempotency{}, newBody())
	})
}

func TestMaxStorageCountsFilesUploadsRowsAndResults(t *testing.T) {
	runWithFixture(t, func(f fixture) {
		f.setLimits("max_storage: 1000,")
		file, err := f.sendFile("key", 600)
		servicetest.Must(f, err)
		_, err = f.sendFile("", 401)
		f.expectErrorCode(err, admission.CodeStorageLimit)
		_, err = f.sendFile("key", 600)
		servicetest.Must(f, err)

		request := api.CreateUploadRequest{Bytes: 400, Filename: "b.txt", Purpose: "user_data"}
		upload := f.mustCall(api.CreateUpload, member, request)
		f.expectRejection(api.CreateUpload, member, request, admission.CodeStorageLimit)
		_, err = f.sendCreate(member, api.Idempotency{}, newBody())
		f.expectErrorCode(err, admission.CodeStorageLimit)
		content := strings.NewReader(strings.Repeat("y", 400))
		part, err := api.AddUploadPart.Send(f.Context(), f.env.RPC, member, &api.ByID{ID: upload.ID}, content)
		servicetest.Must(f, err)
		f.mustCall(api.CompleteUpload, member, api.CompleteUploadRequest{ID: upload.ID, PartIDs: []string{part.ID}})
		f.expectEqual("storage_bytes after the upload", f.getUsage().StorageBytes, 1000)

		f.mustCall(api.DeleteFile, member, api.ByID{ID: file.ID})
		id := f.createBatch(api.Idempotency{}, newBody())
		rowBytes := f.getRecord(id).Lines.Bytes // shared with the batch's input file
		f.updateRecord(id, func(record *batch.Record) { record.Storage.LineBytes = 2000 })
		f.expectEqual("storage_bytes with results", f.getUsage().StorageBytes, 400+rowBytes+2000)
		f.updateRecord(id, func(record *batch.Record) { record.End(record.Totals, "", "", time.Now()) })
		f.mustCall(api.DeleteBatch, member, api.ByID{ID: id})
		synctest.Wait()
		f.expectEqual("storage_bytes after the delete", f.getUsage().StorageBytes, 400)
	})
}
