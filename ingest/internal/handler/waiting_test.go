package handler_test

import (
	"bytes"
	"encoding/json/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/membership"
	"github.com/barge/barge/shared/service/servicetest"
)

// expectWaitReason checks a batch's waiting.reason. An empty expected means that waiting is null.
func (f fixture) expectWaitReason(id string, expected batch.WaitReason) {
	f.Helper()
	var reason batch.WaitReason
	if waiting := f.getBatch(member, id).Waiting; waiting != nil {
		reason = waiting.Reason
	}
	f.expectEqual("waiting.reason", reason, expected)
}

// Each step adds a cause that takes precedence over the earlier ones, or removes one.
func TestWaitReasonPrecedence(t *testing.T) {
	runWithFixture(t, func(f fixture) {
		id := f.createBatch(api.Idempotency{}, newBody())
		f.expectWaitReason(id, batch.WaitNoExecutor)
		f.sendHeartbeat("a", membership.UpstreamState{})
		f.expectWaitReason(id, "")
		time.Sleep(2 * membership.HeartbeatInterval)
		f.expectWaitReason(id, batch.WaitQueued)

		f.updateRecord(id, func(record *batch.Record) {
			record.Native = &batch.Native{Waiting: &batch.NativeWait{Reason: batch.WaitProvider}}
		})
		f.expectWaitReason(id, batch.WaitProvider)

		f.sendHeartbeat("a", membership.UpstreamState{Suspension: &batch.Suspension{Reason: batch.WaitRateLimited}})
		f.expectWaitReason(id, batch.WaitRateLimited)
		f.sendHeartbeat("b", membership.UpstreamState{InFlight: 1}) // the upstream accepts another executor's calls
		f.expectWaitReason(id, batch.WaitProvider)

		f.setConfig(strings.Replace(testConfig, "name: m,", "name: renamed,", 1))
		f.expectWaitReason(id, batch.WaitUpstreamDown)
		f.updateRecord(id, func(record *batch.Record) {
			record.LastProgressAt = time.Now()
			record.Spend = []batch.Spend{{Day: "2000-01-01", Cost: batch.Dollars(2)}}
		})
		f.expectWaitReason(id, "")

		f.setConfig(strings.Replace(testConfig, "red: {", "red: {budget_usd: 1, ", 1))
		f.expectWaitReason(id, batch.WaitBudget)
		f.expectEqual("waiting.message for an admin",
			f.getBatch(admin, id).Waiting.Message, f.getBatch(member, id).Waiting.Message)
		f.mustCall(api.PauseBatch, member, api.ByID{ID: id})
		f.expectWaitReason(id, batch.WaitPaused)
	})
}

func TestSuspensionDetailIsVisibleOnlyToWorkspaceThatCausedIt(t *testing.T) {
	runWithFixture(t, func(f fixture) {
		id := f.createBatch(api.Idempotency{}, newBody())
		otherBatch, err := f.sendCreate(otherMember, api.Idempotency{}, newBody())
		servicetest.Must(f, err)
		suspension := batch.Suspension{Reason: batch.WaitUpstreamDown, Message: "public", Detail: "secret", Workspace: "red"}
		f.sendHeartbeat("a", membership.UpstreamState{Suspension: &suspension})

		f.expectEqual("message for the workspace", f.getBatch(member, id).Waiting.Message, "secret")
		f.expectEqual("message for another workspace", f.getBatch(otherMember, otherBatch.ID).Waiting.Message, "public")
		f.expectEqual("message for an admin", f.getBatch(admin, id).Waiting.Message, "public")
		upstreams := f.mustCall(api.ListUpstreams, admin, struct{}{}).Data
		gpu := upstreams[slices.IndexFunc(upstreams, func(upstream api.Upstream) bool { return upstream.Name == "gpu" })]
		f.expectEqual("message in the list of upstreams", gpu.Waiting.Message, "public")
		f.expectRejection(api.ListUpstreams, member, struct{}{}, "admin_key_required")
	})
}

func TestAdminReceivesNoUpstreamTextOrWebhookURL(t *testing.T) {
	runWithFixture(t, func(f fixture) {
		id := f.createBatch(api.Idempotency{}, newBody(`"webhook_url":"http://127.0.0.1:1/secret"`))
		f.sendHeartbeat("a", membership.UpstreamState{})
		f.updateRecord(id, func(record *batch.Record) {
			record.Errors = []batch.ErrorCount{{Code: "secret"}, {Code: "http_400", Message: "secret"}}
			record.Native = &batch.Native{
				Batches: []batch.ProviderBatch{{Status: "secret"}},
				Waiting: &batch.NativeWait{Reason: batch.WaitProvider, Detail: "secret", Workspace: "red"},
			}
		})
		expectSecretCount := func(name string, reply any, expected int) {
			encoded, err := json.Marshal(reply)
			servicetest.Must(f, err)
			f.expectEqual("count of secrets in "+name, bytes.Count(encoded, []byte("secret")), expected)
		}
		expectSecretCount("an admin's get", f.getBatch(admin, id), 0)
		expectSecretCount("an admin's list", f.mustCall(api.ListBatches, admin, api.ListBatchesRequest{}), 0)
		expectSecretCount("an admin's resume", f.mustCall(api.ResumeBatch, admin, api.ByID{ID: id}), 0)
		// A list reads the catalog's shared record, which the redaction must not have changed.
		expectSecretCount("a member's list", f.mustCall(api.ListBatches, member, api.ListBatchesRequest{}), 5)
		f.expectEqual("public error code", f.getBatch(admin, id).ErrorSummary[1].Code, "http_400")
	})
}
