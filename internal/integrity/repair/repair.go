// Package repair recovers the readable content of a damaged data directory.
//
// It first makes the streams' files valid, and then makes the records agree with
// the surviving data. Every step can be repeated. It never lets a row run again
// by itself: a batch that may have lost results or state ends as failed.
package repair

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/barge/barge/internal/integrity"
	"github.com/barge/barge/internal/migration"
	"github.com/barge/barge/internal/natsserver"
	"github.com/barge/barge/internal/natsserver/accounts"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/events"
	"github.com/barge/barge/shared/service"
	"github.com/barge/barge/shared/store"
)

// repairer changes records through a NATS server on which no service runs.
type repairer struct {
	journal *Journal
	bus     *bus.Bus
	store   *store.Store
	// inventory is read before NATS starts. The repairer updates its batches and files.
	inventory *integrity.Inventory
	// orphans are the unreferenced blobs that may have lost their record, by id.
	orphans map[string]integrity.Orphan
	// events holds the latest event of each batch that has no final record.
	events map[string]*events.Event
	// outputFiles holds the output and error files by batch id, claimed or not.
	outputFiles map[string][]*batch.File
	// inputCandidates is sorted by blob id, and so by age.
	inputCandidates []inputCandidate
	// defaultWorkspace receives the data whose workspace is not recorded.
	defaultWorkspace string
}

// RepairStore repairs the streams and the records.
func (j *Journal) RepairStore(ctx context.Context, log *slog.Logger) (err error) {
	if err := j.restorePreservedBlocks(ctx); err != nil {
		return fmt.Errorf("restore the preserved blocks: %w", err)
	}
	if err := j.repairStreams(ctx); err != nil {
		return fmt.Errorf("repair the streams: %w", err)
	}
	inspection, err := integrity.Inspect(ctx, j.directory, integrity.Full)
	if err != nil {
		return err
	}
	for name, stream := range inspection.Streams {
		stream.IsTruncated = j.hasLoss(name)
	}
	r := &repairer{journal: j}
	if err := r.loadInventory(ctx, inspection); err != nil {
		return err
	}
	tracker, err := inspection.NewTracker(log)
	if err != nil {
		return err
	}
	// NATS warns of the metadata and the indexes that repairStreams has removed.
	errorLog := slog.New(errorHandler{log.Handler()})
	server, err := natsserver.Start(natsserver.Options{Dir: j.directory, Log: errorLog})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, tracker.StopServer(server)) }()
	conn, err := server.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	options := bus.Options{Replicas: 1, Embedded: true, Log: log, Migrate: r.migrate}
	env, err := service.Open(ctx, conn, config.NewLive(config.Default()), j.directory, options)
	if err != nil {
		return err
	}
	r.bus = env.Bus
	r.store = env.Store
	return r.repairRecords(ctx)
}

// migrate first creates the Object Store of format 1 again, if repairStreams has removed its metadata.
func (r *repairer) migrate(ctx context.Context, b *bus.Bus) error {
	if r.inventory.Streams[migration.ObjectStreamName] != nil {
		if _, err := migration.EnsureObjectStream(ctx, b); err != nil {
			return err
		}
	}
	return migration.Run(ctx, b)
}

// errorHandler drops the log records below the error level.
type errorHandler struct{ slog.Handler }

func (errorHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelError
}

func (h errorHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return errorHandler{h.Handler.WithAttrs(attrs)}
}

func (r *repairer) loadInventory(ctx context.Context, inspection *integrity.Inspection) (err error) {
	r.inventory, err = inspection.LoadInventory(ctx, integrity.ScopeAll)
	if err != nil {
		return err
	}
	orphans, err := r.inventory.ListOrphans()
	if err != nil {
		return err
	}
	r.orphans = map[string]integrity.Orphan{}
	for _, orphan := range orphans {
		if orphan.CreatedAt.Before(inspection.Manifest.VerifiedSince) { // the sweep deletes the others
			r.orphans[orphan.Ref.ID] = orphan
		}
	}
	if err := r.preserveUnnamedChunks(); err != nil {
		return err
	}
	if err := r.loadEvents(ctx); err != nil {
		return err
	}
	r.indexFiles()
	r.defaultWorkspace = r.chooseWorkspace()
	return nil
}

// preserveUnnamedChunks saves the segments whose metadata is lost, since the migration drops them.
func (r *repairer) preserveUnnamedChunks() error {
	if !r.journal.hasLoss(migration.ObjectStreamName) {
		return nil
	}
	for _, chunk := range r.inventory.UnnamedChunks {
		data, err := integrity.ReadSegment(chunk)
		if err != nil {
			return err
		}
		path := filepath.Join(r.journal.OriginalsDirectory(), "segments", fmt.Sprint(chunk.Sequence))
		if err := integrity.ReplaceFile(path, data, true); err != nil {
			return err
		}
	}
	return nil
}

func (r *repairer) repairRecords(ctx context.Context) error {
	steps := []func(context.Context) error{
		r.revokeKeys, r.createStreams, r.recreateBatches, r.attachOutputs, r.repairBatches, r.detachInputs,
		r.markLostFiles, r.adoptOrphans,
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// createStreams creates the streams that bus.Open does not. NATS keeps the
// blocks that it finds in a new stream's directory.
func (r *repairer) createStreams(ctx context.Context) error {
	cfg := &config.Config{Workspaces: map[string]*config.Workspace{}}
	for name := range r.inventory.Streams {
		if workspace, isSubmitStream := strings.CutPrefix(name, accounts.SubmitStream("")); isSubmitStream {
			cfg.Workspaces[workspace] = nil
		}
	}
	_, err := events.Open(ctx, r.bus)
	return errors.Join(err, accounts.EnsureSubmitStreams(ctx, r.bus, cfg))
}

func (r *repairer) repairBatches(ctx context.Context) error {
	for _, id := range slices.Sorted(maps.Keys(r.inventory.Batches)) {
		record := r.inventory.Batches[id]
		repairBatch := r.repairUnendedBatch
		if record.Status.HasEnded() {
			repairBatch = r.repairEndedBatch
		}
		if err := repairBatch(ctx, record); err != nil {
			return fmt.Errorf("repair %s: %w", id, err)
		}
		if !r.inventory.HasDamagedInput(record) {
			continue
		}
		err := r.markLost(ctx, id, record.Lines, "part of the batch's input is lost, so those rows cannot be retried")
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *repairer) markLostFiles(ctx context.Context) error {
	for _, id := range slices.Sorted(maps.Keys(r.inventory.Files)) {
		file := r.inventory.Files[id]
		if !r.inventory.IsClaimed(file) || !r.inventory.HasDamagedContent(file) {
			continue
		}
		if err := r.markLost(ctx, id, file.Content, "part of the file's content is lost, so a download fails"); err != nil {
			return err
		}
	}
	return nil
}

// lostBlob is the record that stops a check from reporting a known loss as damage.
type lostBlob struct {
	RepairedAt time.Time `json:"repaired_at"`
}

func (r *repairer) markLost(ctx context.Context, name string, ref batch.BlobRef, message string) error {
	if err := r.journal.Report(integrity.Lost, name, "%s", message); err != nil {
		return err
	}
	table := store.NewTable[lostBlob](r.bus.State, integrity.LostBlobTable)
	err := table.Create(ctx, ref.ID, &lostBlob{RepairedAt: time.Now()})
	if errors.Is(err, store.ErrExists) {
		return nil
	}
	return err
}
