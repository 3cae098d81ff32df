// Package natstest provides a natsutil.Client on a test server, for the packages below bus.
package natstest

import (
	"log/slog"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/natsutil"
)

// Must ends the test if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// NewClient starts an in-process server, and returns a Client that treats it as external.
func NewClient(t testing.TB) *natsutil.Client {
	t.Helper()
	options := &server.Options{DontListen: true, NoSigs: true, JetStream: true, StoreDir: t.TempDir()}
	natsServer, err := server.NewServer(options)
	Must(t, err)
	natsServer.Start()
	t.Cleanup(natsServer.WaitForShutdown)
	t.Cleanup(natsServer.Shutdown)
	conn, err := nats.Connect("", nats.InProcessServer(natsServer), nats.Timeout(time.Minute))
	Must(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	Must(t, err)
	return &natsutil.Client{Conn: conn, JS: js, Log: slog.New(slog.DiscardHandler), Replicas: 1}
}

// NewBucket creates an empty bucket on the server of client.
func NewBucket(t testing.TB, client *natsutil.Client) *natsutil.Bucket {
	t.Helper()
	_, err := client.JS.CreateKeyValue(t.Context(), jetstream.KeyValueConfig{Bucket: "TEST"})
	Must(t, err)
	stream, err := client.JS.Stream(t.Context(), "KV_TEST")
	Must(t, err)
	guard, err := disk.NewGuard(t.TempDir(), 1)
	Must(t, err)
	bucket, err := client.OpenBucket(t.Context(), "TEST", stream, guard)
	Must(t, err)
	return bucket
}
