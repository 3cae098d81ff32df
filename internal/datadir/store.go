package datadir

import (
	"context"
	"log/slog"

	"github.com/barge/barge/internal/integrity"
	"github.com/barge/barge/internal/natsserver"
)

// Store is the embedded NATS server on a verified data directory.
type Store struct {
	Server  *natsserver.Server
	Tracker *integrity.Tracker
	log     *slog.Logger
}

// OpenStore verifies options.Dir to depth and starts the server on it. It returns an *integrity.DamageError, and
// changes nothing, if the directory is damaged.
func OpenStore(ctx context.Context, options natsserver.Options, depth integrity.Depth) (*Store, error) {
	inspection, err := integrity.Verify(ctx, options.Dir, depth)
	if err != nil {
		return nil, err
	}
	tracker, err := inspection.NewTracker(options.Log)
	if err != nil {
		return nil, err
	}
	server, err := natsserver.Start(options)
	if err != nil {
		return nil, err
	}
	if err := tracker.CheckRecovery(server); err != nil {
		server.Stop()
		return nil, err
	}
	return &Store{Server: server, Tracker: tracker, log: options.Log}, nil
}

// Close stops the server and records a clean stop.
func (s *Store) Close() {
	if err := s.Tracker.StopServer(s.Server); err != nil {
		s.log.Warn("cannot record the clean stop; the next start treats it as a crash", "error", err)
	}
}
