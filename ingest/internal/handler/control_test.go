package handler_test

import (
	"strings"
	"testing"
	"time"

	"github.com/barge/barge/shared/admission"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
)

func TestControlOperationsFollowStateMachine(t *testing.T) {
	runWithFixture(t, func(f fixture) {
		id := f.createBatch(api.Idempotency{}, newBody())
		byID := api.ByID{ID: id}
		f.expectRejection(api.PauseBatch, otherMember, byID, "not_found")
		f.expectEqual("paused", f.mustCall(api.PauseBatch, admin, byID).Paused, true)
		f.expectEqual("paused after a resume", f.mustCall(api.ResumeBatch, member, byID).Paused, false)

		invalidChange := api.ChangeBatchRequest{ID: id, Priority: new(3), CompletionWindow: new("soon")}
		f.expectRejection(api.ChangeBatch, member, invalidChange, "invalid_value")
		f.expectEqual("priority after a rejected change", f.getRecord(id).Priority, 0)
		aboveMaxPriority := api.ChangeBatchRequest{ID: id, Priority: new(6), CompletionWindow: new("3h")}
		f.expectRejection(api.ChangeBatch, member, aboveMaxPriority, "invalid_value")
		time.Sleep(time.Minute)
		changed := f.mustCall(api.ChangeBatch, admin, aboveMaxPriority)
		f.expectEqual("priority", changed.Priority, 6)
		f.expectEqual("seconds from creation to expiry", *changed.ExpiresAt-changed.CreatedAt, 3*3600)

		f.expectEqual("status", f.mustCall(api.CancelBatch, member, api.CancelBatchRequest{ID: id}).Status, batch.Cancelling)
		f.expectEqual("Forced", f.getRecord(id).Forced, false)
		f.mustCall(api.CancelBatch, member, api.CancelBatchRequest{ID: id, Force: true})
		f.expectEqual("Forced after a forced cancel", f.getRecord(id).Forced, true)
		f.expectRejection(api.PauseBatch, member, byID, "invalid_state")
		f.expectRejection(api.DeleteBatch, member, byID, "invalid_state")

		f.updateRecord(id, func(record *batch.Record) { record.End(batch.Totals{NotRun: 1}, "", "", time.Now()) })
		f.expectRejection(api.DeleteBatch, admin, byID, "admin_key")
		f.mustCall(api.DeleteBatch, member, byID)
		f.expectRejection(api.GetBatch, member, byID, "not_found")
	})
}

func TestResumeTransfersTemplateOfRevokedKeyToMember(t *testing.T) {
	runWithFixture(t, func(f fixture) {
		byID := api.ByID{ID: f.createBatch(api.Idempotency{}, newBody(`"cron":"0 * * * *"`))}
		f.mustCall(api.PauseBatch, member, byID)
		f.setConfig(strings.Replace(testConfig, "name: ci", "name: second", 1))

		f.expectRejection(api.ResumeBatch, admin, byID, admission.CodeKeyRevoked)
		restricted := api.Caller{Workspace: "red", Key: "second", Models: []string{"other"}}
		f.expectRejection(api.ResumeBatch, restricted, byID, "model_not_allowed")
		resumed := f.mustCall(api.ResumeBatch, api.Caller{Workspace: "red", Key: "second"}, byID)
		f.expectEqual("paused", resumed.Paused, false)
		f.expectEqual("key", resumed.KeyName, "second")
	})
}
