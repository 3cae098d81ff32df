package natsapi

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/internal/natsserver/accounts"
	"github.com/barge/barge/shared/syncutil"
)

// duplicateExpiryDelay exceeds accounts.DuplicateWindow by a margin for the
// server's timer, which removes expired ids up to 50 ms late on an idle machine.
const duplicateExpiryDelay = time.Second

// getSubmitKey returns the idempotency key that a submit's sender gave, or "".
func getSubmitKey(header http.Header) string {
	return cmp.Or(header.Get(idempotencyHeader), header.Get(nats.MsgIdHdr))
}

// setDuplicateWindow gives a submit stream accounts.DuplicateWindow, if it has another.
func (s *server) setDuplicateWindow(ctx context.Context, stream jetstream.Stream) error {
	cfg := stream.CachedInfo().Config
	if cfg.Duplicates == accounts.DuplicateWindow {
		return nil
	}
	cfg.Duplicates = accounts.DuplicateWindow
	_, err := s.bus.JS.UpdateStream(ctx, cfg)
	return err
}

// waitForDuplicateExpiry returns once JetStream accepts a submit's Nats-Msg-Id
// again. A rejection is published only then, since it prompts a corrected submit.
func waitForDuplicateExpiry(ctx context.Context, header http.Header) error {
	if header.Get(nats.MsgIdHdr) == "" {
		return nil
	}
	return syncutil.Sleep(ctx, duplicateExpiryDelay)
}

// hasPendingSubmit reports whether the workspace's stream holds a submit with
// idempotencyKey that was stored after the given time. The stream holds only
// the submits that ingest has not finished.
func (s *server) hasPendingSubmit(
	ctx context.Context, workspace, idempotencyKey string, after time.Time,
) (bool, error) {
	stream, err := s.bus.JS.Stream(ctx, accounts.SubmitStream(workspace))
	if err != nil {
		return false, err
	}
	info := stream.CachedInfo()
	// This changes only the handle. A direct get would take a sender's Status header for the server's.
	info.Config.AllowDirect = false
	for sequence := info.State.FirstSeq; sequence <= info.State.LastSeq; {
		msg, err := stream.GetMsg(ctx, sequence, jetstream.WithGetMsgSubject(">"))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			break
		}
		if err != nil {
			return false, err
		}
		if msg.Time.After(after) && getSubmitKey(canonicalizeHeader(msg.Header)) == idempotencyKey {
			return true, nil
		}
		sequence = msg.Sequence + 1
	}
	return false, nil
}
