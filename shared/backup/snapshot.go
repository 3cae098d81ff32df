package backup

import (
	"context"
	"encoding/json" // JetStream's types are written for it
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/shared/syncutil"
)

// The client library has no API for snapshots, so this file implements that part of JetStream's protocol.

const (
	// replyTimeout bounds each step of a transfer, not the whole.
	replyTimeout = 2 * time.Minute
	// noRespondersTimeout is the time after which the server aborts a restore that receives no chunk.
	noRespondersTimeout = 5 * time.Second
	// uploadBlockSize leaves room for S2's framing within the default max_payload.
	uploadBlockSize = 512 << 10
	// minRecoveryBytesPerSecond extends the timeout of the last reply, before which the server reads the whole stream.
	minRecoveryBytesPerSecond = 10 << 20
)

type apiReply struct {
	Stream
	Error          *jetstream.APIError `json:"error"`
	DeliverSubject string              `json:"deliver_subject"`
	Message        apiMessage          `json:"message"`
}

// apiMessage is convertible to filestore.StoredMessage.
type apiMessage struct {
	Sequence uint64    `json:"seq"`
	Time     time.Time `json:"time"`
	Subject  string    `json:"subject"`
	Header   []byte    `json:"hdrs"`
	Data     []byte    `json:"data"`
}

// requestAPI times out at the deadline of ctx, or after replyTimeout if there is none.
func requestAPI(ctx context.Context, conn *nats.Conn, subject string, request []byte) (reply apiReply, err error) {
	if _, hasDeadline := ctx.Deadline(); !hasDeadline {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, replyTimeout)
		defer cancel()
	}
	msg, err := conn.RequestWithContext(ctx, subject, request)
	if err != nil || len(msg.Data) == 0 {
		return reply, err
	}
	err = json.Unmarshal(msg.Data, &reply)
	if reply.Error != nil {
		err = reply.Error
	}
	return reply, err
}

// uploadSnapshot creates stream from the uncompressed snapshot that write produces.
func uploadSnapshot(ctx context.Context, conn *nats.Conn, stream Stream, write func(io.Writer) error) error {
	request, err := json.Marshal(stream)
	if err != nil {
		return err
	}
	reply, err := requestAPI(ctx, conn, "$JS.API.STREAM.RESTORE."+stream.Config.Name, request)
	if err != nil {
		return err
	}
	blocks := s2.NewWriter(uploadWriter{ctx: ctx, conn: conn, subject: reply.DeliverSubject},
		s2.WriterBlockSize(uploadBlockSize), s2.WriterConcurrency(1))
	if err := write(blocks); err != nil {
		return err
	}
	if err := blocks.Close(); err != nil {
		return err
	}
	recoveryTime := time.Duration(stream.State.Bytes/minRecoveryBytesPerSecond) * time.Second
	ctx, cancel := context.WithTimeout(ctx, replyTimeout+recoveryTime)
	defer cancel()
	reply, err = requestAPI(ctx, conn, reply.DeliverSubject, nil)
	if err == nil && reply.State.LastSeq != stream.State.LastSeq {
		err = fmt.Errorf("the restored stream ends at sequence %d, expected %d",
			reply.State.LastSeq, stream.State.LastSeq)
	}
	return err
}

type uploadWriter struct {
	ctx     context.Context
	conn    *nats.Conn
	subject string
}

func (w uploadWriter) Write(p []byte) (int, error) {
	if len(p) == 0 { // an empty chunk would end the snapshot
		return 0, nil
	}
	// In a cluster, the subscription to w.subject may reach this node after the reply that named it.
	for start := time.Now(); ; {
		_, err := requestAPI(w.ctx, w.conn, w.subject, p)
		if err == nil {
			return len(p), nil
		}
		if !errors.Is(err, nats.ErrNoResponders) || time.Since(start) > noRespondersTimeout {
			return 0, err
		}
		if err := syncutil.Sleep(w.ctx, 10*time.Millisecond); err != nil {
			return 0, err
		}
	}
}
