package handler_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
)

// newStepBody returns the body of a create that reads the batch parentID. Each of fields is a JSON member.
func newStepBody(parentID, template string, fields ...string) string {
	required := fmt.Sprintf(`"input_batch_id":%q,"template":%q`, parentID, template)
	return "{" + strings.Join(append(fields, required), ",") + "}"
}

const withModel = `"model":"m"`

func TestStepIsCheckedWhileItsInputBatchRuns(t *testing.T) {
	runWithFixture(t, func(f fixture) {
		parentID := f.createBatch(api.Idempotency{}, newBody(`"column_prefix":"first_"`))
		templateID := f.createBatch(api.Idempotency{}, newBody(`"cron":"0 0 * * *"`))
		for body, expectedCode := range map[string]string{
			newStepBody(parentID, "{{barge_answer}}", withModel):                       "missing_column",
			newStepBody(parentID, "", withModel):                                       "missing_column",
			newStepBody(parentID, "{{first_answer}}"):                                  "missing_model",
			newStepBody(parentID, "{{first_answer}}", `"models":["m","unknown"]`):      "model_not_found",
			newStepBody(parentID, "{{first_answer}}", withModel, `"cron":"0 0 * * *"`): "invalid_value",
			newStepBody(parentID, "{{first_answer}}", withModel, `"requests":[]`):      "invalid_value",
			newStepBody(templateID, "{{barge_answer}}", withModel):                     "invalid_state",
		} {
			_, err := f.sendCreate(member, api.Idempotency{}, body)
			f.expectErrorCode(err, expectedCode)
		}
		_, err := f.sendCreate(otherMember, api.Idempotency{}, newStepBody(parentID, "{{prompt}}", withModel))
		f.expectErrorCode(err, "not_found")

		// A grandchild can use the columns of every earlier step, including a schema's fields.
		const schema = `"schema":{"properties":{"grade":{}}}`
		childID := f.createBatch(api.Idempotency{}, newStepBody(parentID, "{{first_answer}}", withModel, schema))
		f.createBatch(api.Idempotency{}, newStepBody(childID, "{{prompt}} {{first_answer}} {{barge_grade}}", withModel))
		_, err = f.sendCreate(member, api.Idempotency{}, newStepBody(childID, "{{barge_other}}", withModel))
		f.expectErrorCode(err, "missing_column")
	})
}

func TestWaitingBatchCanBeControlled(t *testing.T) {
	runWithFixture(t, func(f fixture) {
		parentID := f.createBatch(api.Idempotency{}, newBody())
		body := newStepBody(parentID, "{{barge_answer}}", withModel, `"completion_window":"1h"`)
		cancelledID := f.createBatch(api.Idempotency{}, body)
		expiredID := f.createBatch(api.Idempotency{}, body)
		f.expectEqual("the reason", f.getBatch(member, cancelledID).Waiting.Reason, batch.WaitInput)
		f.expectEqual("paused", f.mustCall(api.PauseBatch, member, api.ByID{ID: cancelledID}).Paused, true)
		cancelled := f.mustCall(api.CancelBatch, member, api.CancelBatchRequest{ID: cancelledID})
		f.expectEqual("the status after a cancel", cancelled.Status, batch.Cancelled)

		f.updateRecord(parentID, func(parent *batch.Record) {
			f.expectEqual("the parent's status", parent.Status, batch.InProgress)
			parent.End(batch.Totals{Succeeded: 1}, "", "", time.Now())
		})
		f.expectRejection(api.DeleteBatch, member, api.ByID{ID: parentID}, "invalid_state")
		f.updateRecord(expiredID, func(waiting *batch.Record) { waiting.Expire(waiting.ExpiresAt) })
		f.expectEqual("the status after the deadline", f.getBatch(member, expiredID).Status, batch.Expired)
		f.mustCall(api.DeleteBatch, member, api.ByID{ID: parentID})
		f.mustCall(api.DeleteBatch, member, api.ByID{ID: expiredID})
	})
}
