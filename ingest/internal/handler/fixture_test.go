package handler_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/barge/barge/ingest/internal/handler"
	"github.com/barge/barge/shared/admission"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/membership"
	"github.com/barge/barge/shared/rpc"
	"github.com/barge/barge/shared/service"
	"github.com/barge/barge/shared/service/servicetest"
)

const testConfig = `
upstreams: {gpu: {base_url: 'http://127.0.0.1:1/v1'}}
models: [{name: m, upstream: gpu, price: {input: 1, output: 1}}, {name: other, upstream: gpu}]
webhooks: {allow_networks: [127.0.0.0/8]}
workspaces:
  red: {max_priority: 5, keys: [{name: ci, key: secret-0123456789abcdef}]}
`

var (
	member = api.Caller{Workspace: "red", Key: "ci"}
	admin  = api.Caller{Key: "ops", Admin: true}
	// otherMember has no access to member's batches.
	otherMember = api.Caller{Workspace: "blue", Key: "blue"}
)

// fixture serves the handlers on an embedded NATS server, with no other service.
type fixture struct {
	*testing.T
	env *service.Env
}

// runWithFixture runs test on a virtual clock.
func runWithFixture(t *testing.T, test func(fixture)) {
	servicetest.RunWithVirtualClock(t, func(t *testing.T) {
		env := servicetest.NewEnv(t, config.Default())
		f := fixture{T: t, env: env}
		f.setConfig(testConfig)
		server := rpc.NewServer(env.Bus.Conn)
		t.Cleanup(server.Close)
		handler.Serve(server, handler.Dependencies{
			Buffers: env.Buffers,
			Config:  env.Config, Log: env.Log, Store: env.Store, Budget: env.Budget, Membership: env.Membership,
			Results: env.Results, Disk: env.Disk, IdempotencyBucket: env.Bus.Recent, ScratchDirectory: env.ScratchDir,
			Creator: &admission.Creator{
				Config: env.Config, Store: env.Store, Budget: env.Budget, Disk: env.Disk, RPC: env.RPC, IsEmbedded: true,
			},
		})
		servicetest.Must(t, server.Ready())
		test(f)
	})
}

func (f fixture) setConfig(text string) {
	f.Helper()
	path := filepath.Join(f.TempDir(), "barge.yaml")
	servicetest.Must(f, os.WriteFile(path, []byte(text), 0o600))
	cfg, err := config.Load(config.Source{File: path, Getenv: func(string) (string, bool) { return "", false }})
	servicetest.Must(f, err)
	f.env.Config.Set(cfg)
}

// mustCall runs op, and fails the test on an error.
func (f fixture) mustCall[Request, Reply any](op api.Op[Request, Reply], caller api.Caller, request Request) *Reply {
	f.Helper()
	reply, err := op.Call(f.Context(), f.env.RPC, caller, request)
	servicetest.Must(f, err)
	return reply
}

// expectRejection runs op, and checks its error's code.
func (f fixture) expectRejection[Request, Reply any](
	op api.Op[Request, Reply], caller api.Caller, request Request, expectedCode string,
) {
	f.Helper()
	_, err := op.Call(f.Context(), f.env.RPC, caller, request)
	f.expectErrorCode(err, expectedCode)
}

func (f fixture) expectErrorCode(err error, expectedCode string) {
	f.Helper()
	if err == nil || api.AsError(err).Code != expectedCode {
		f.Errorf("got error %v, expected the code %s", err, expectedCode)
	}
}

func (f fixture) expectEqual[T comparable](name string, got, expected T) {
	f.Helper()
	if got != expected {
		f.Errorf("%s is %v, expected %v", name, got, expected)
	}
}

// newBody returns the body of a create with one row for the model m. Each of fields is a JSON member.
func newBody(fields ...string) string {
	return "{" + strings.Join(append(fields, `"model":"m","requests":[{"prompt":"p"}]`), ",") + "}"
}

func (f fixture) sendCreate(caller api.Caller, idempotency api.Idempotency, body string) (*api.Batch, error) {
	request := &api.CreateBatchRequest{Idempotency: idempotency}
	return api.CreateBatch.Send(f.Context(), f.env.RPC, caller, request, strings.NewReader(body))
}

// createBatch creates a batch as member, and returns its id.
func (f fixture) createBatch(idempotency api.Idempotency, body string) string {
	f.Helper()
	created, err := f.sendCreate(member, idempotency, body)
	servicetest.Must(f, err)
	return created.ID
}

func (f fixture) getBatch(caller api.Caller, id string) *api.Batch {
	f.Helper()
	return f.mustCall(api.GetBatch, caller, api.ByID{ID: id})
}

func (f fixture) getRecord(id string) *batch.Record {
	f.Helper()
	record, err := f.env.Store.Batches.Get(f.Context(), id)
	servicetest.Must(f, err)
	return record
}

// updateRecord changes a record as another service would, and waits until the catalog has the change.
func (f fixture) updateRecord(id string, change func(*batch.Record)) {
	f.Helper()
	_, err := f.env.Store.Batches.Update(f.Context(), id, func(record *batch.Record) error {
		change(record)
		return nil
	})
	servicetest.Must(f, err)
	synctest.Wait()
}

func (f fixture) countBatches() int {
	return len(f.mustCall(api.ListBatches, admin, api.ListBatchesRequest{}).Data)
}

// sendHeartbeat reports an executor with one upstream, gpu, and waits until the report is received.
func (f fixture) sendHeartbeat(executor string, state membership.UpstreamState) {
	upstreams := map[string]membership.UpstreamState{"gpu": state}
	membership.Heartbeats.Publish(f.env.Bus.Client, membership.Heartbeat{Executor: executor, Upstreams: upstreams})
	synctest.Wait()
}
