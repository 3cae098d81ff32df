package client_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/barge/barge"
	"github.com/barge/barge/shared/client"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// connect starts a Barge server for the examples. A real program needs
// only nats.Connect and client.New.
func connect() (batches *client.Client, stop func()) {
	dir, err := os.MkdirTemp("", "barge-example-")
	check(err)
	server, err := barge.Start(
		context.Background(),
		barge.Options{DataDir: dir, NATSListen: "127.0.0.1:0", Log: slog.New(slog.DiscardHandler)},
	)
	check(err)
	conn, err := nats.Connect(server.NATSURL(), nats.UserInfo("default", server.Key()), nats.Timeout(time.Minute))
	check(err)
	return client.New(conn), func() {
		conn.Close()
		check(server.Close())
		check(os.RemoveAll(dir))
	}
}

func Example() {
	batches, stop := connect()
	defer stop()
	ctx := context.Background()

	batch, err := batches.Create(ctx, client.NewBatch{
		Model:    "echo",
		Requests: []client.Request{{CustomID: "a", Prompt: "Hello"}, {CustomID: "b", Prompt: "Goodbye"}},
	})
	check(err)
	batch, err = batches.Wait(ctx, batch.ID)
	check(err)
	fmt.Println(batch.Status, batch.RequestCounts.Completed)
	for result, err := range batches.Results(ctx, batch.ID) {
		check(err)
		fmt.Println(result.CustomID, result.Text())
	}
	// Output:
	// completed 2
	// a Hello
	// b Goodbye
}

func ExampleClient_Submit() {
	batches, stop := connect()
	defer stop()
	ctx := context.Background()

	for _, model := range []string{"echo", "unknown"} {
		key := "greeting-" + model
		check(
			batches.Submit(
				ctx,
				client.NewBatch{IdempotencyKey: key, Model: model, Requests: []client.Request{{Prompt: "Hello"}}},
			),
		)

		batch, err := batches.WaitForKey(ctx, key)
		check(err)
		if batch.Status == client.Failed {
			fmt.Println("rejected:", batch.Errors.Data[0].Code)
			continue
		}
		for result, err := range batches.Results(ctx, batch.ID) { // follows the batch to its end
			check(err)
			fmt.Println(result.CustomID, result.Text())
		}
	}
	// Output:
	// row-1 Hello
	// rejected: model_not_found
}
