// Package natsutil makes JetStream usable across reconnects and leader elections. It defines
// none of Barge's streams or subjects.
//
// Client retries transient errors. Its Bucket and WrapStream read only from a stream's current
// leader, and Follow reads a stream in order. Topic carries messages that are not stored.
package natsutil

import (
	"log/slog"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Client is a NATS connection whose JetStream requests survive a reconnect or a
// leader election.
type Client struct {
	Conn *nats.Conn
	JS   jetstream.JetStream
	Log  *slog.Logger
	// Replicas is the replica count of every stream.
	Replicas int
	// Embedded means that the server runs in this process. No request is retried
	// then, and no other process has a lease or a row.
	Embedded bool

	initReadSlots sync.Once
	readSlots     chan struct{} // has an element for each finite range that is being read
}
