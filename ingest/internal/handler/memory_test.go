package handler_test

import (
	"io"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/buffer"
	"github.com/barge/barge/shared/service/servicetest"
)

func TestLargeRowWaitsForMemoryAndHoldsNoneWhileItsClientStalls(t *testing.T) {
	prompt := strings.Repeat("x", 2<<20)
	for name, c := range map[string]struct {
		prefix, suffix string
		send           func(f fixture, body io.Reader) error
	}{
		"create": {
			prefix: `{"model":"m","requests":[{"prompt":"`, suffix: `"},{"prompt":"p"}]}`,
			send: func(f fixture, body io.Reader) error {
				_, err := api.CreateBatch.Send(f.Context(), f.env.RPC, member, &api.CreateBatchRequest{}, body)
				return err
			},
		},
		"file": {
			prefix: `{"custom_id":"1","body":{"model":"m","prompt":"`, suffix: `"}}` + "\n",
			send: func(f fixture, body io.Reader) error {
				request := &api.CreateFileRequest{Filename: "rows.jsonl", Purpose: batch.PurposeBatch}
				_, err := api.CreateFile.Send(f.Context(), f.env.RPC, member, request, body)
				return err
			},
		},
	} {
		runWithFixture(t, func(f fixture) {
			getUsage := func() buffer.Usage {
				synctest.Wait()
				return f.env.Buffers.ListUsage()[buffer.Input]
			}
			body, client := io.Pipe()
			sent := make(chan error)
			go func() { sent <- c.send(f, body) }()
			_, err := io.WriteString(client, c.prefix+prompt)
			servicetest.Must(f, err)
			f.expectEqual(name+": usage while the client stalls", getUsage(), buffer.Usage{Name: "input"})

			other := f.env.Buffers.NewReservation(buffer.Input, otherMember.Workspace)
			servicetest.Must(f, other.GrowTo(f.Context(), 1<<30))
			_, err = io.WriteString(client, c.suffix)
			servicetest.Must(f, err)
			servicetest.Must(f, client.Close())
			f.expectEqual(name+": waiters", getUsage().WaiterCount, 1)
			f.createBatch(api.Idempotency{}, newBody())

			other.Release()
			servicetest.Must(f, <-sent)
			f.expectEqual(name+": usage at the end", getUsage(), buffer.Usage{Name: "input"})
		})
	}
}
