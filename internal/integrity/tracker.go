package integrity

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/internal/migration"
	"github.com/barge/barge/internal/natsserver"
	"github.com/barge/barge/internal/natsserver/filestore"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/store"
	"github.com/barge/barge/shared/syncutil"
)

const manifestInterval = time.Second

// Tracker updates the manifest and the acknowledged sequences while the embedded
// server runs. It syncs neither: both are lower bounds of what NATS has synced,
// so an older version causes no false finding.
type Tracker struct {
	directory string
	log       *slog.Logger

	manifestMutex sync.Mutex
	manifest      Manifest
	written       Manifest
	// listedStates holds each stream's state at the last listing of its blocks.
	listedStates map[string]natsserver.StreamState

	sequenceFiles sync.Map // by stream name, *sequenceFile
}

// NewTracker prepares an undamaged store for NATS: it removes the unacknowledged
// partial writes and the derived state that cannot be verified.
func (i *Inspection) NewTracker(log *slog.Logger) (*Tracker, error) {
	t := &Tracker{
		directory:    i.Directory,
		log:          log,
		manifest:     *i.Manifest,
		listedStates: map[string]natsserver.StreamState{},
	}
	if !i.Manifest.exists() {
		t.manifest.VerifiedSince = time.Now().Truncate(time.Millisecond) // the precision of ids
	}
	t.manifest.IsCleanStop = false
	t.manifest.NeedsAudit = false
	t.manifest.Streams = map[string]StreamState{}
	if err := os.RemoveAll(i.obsoleteDirectory); err != nil { // it accepts an empty path
		return nil, err
	}
	for name, stream := range i.Streams {
		if err := stream.removeUnverifiedState(); err != nil {
			return nil, fmt.Errorf("prepare stream %s: %w", name, err)
		}
		if stream.Metadata != nil {
			t.manifest.Streams[name] = StreamState{
				LastSequence: stream.LastSequence, LastTime: i.Manifest.Streams[name].LastTime,
				BlockSizes: getBlockSizes(stream.Stream),
			}
		}
	}
	i.writeBucketIndexes(log)
	// The record of a clean stop must not outlast a power failure once NATS changes a block.
	if err := t.manifest.Write(i.Directory, i.Manifest.IsCleanStop); err != nil {
		return nil, err
	}
	return t, RemoveSequenceFiles(i.Directory)
}

func (s *StreamInspection) removeUnverifiedState() error {
	for _, path := range s.UnverifiablePaths() {
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	if s.IncompleteTail == nil {
		return nil
	}
	// NATS truncates it too, but then fails to open the stream.
	block := s.Blocks[len(s.Blocks)-1]
	block.Size = int64(s.IncompleteTail.Offset)
	return os.Truncate(block.Path, block.Size)
}

// writeBucketIndexes replaces the indexes that a crash has left outdated.
func (i *Inspection) writeBucketIndexes(log *slog.Logger) {
	var group sync.WaitGroup
	for name, stream := range i.Streams {
		if stream.isIndexCurrent || gjson.GetBytes(stream.Metadata, "max_msgs_per_subject").Int() != 1 {
			continue
		}
		group.Go(func() {
			if err := stream.WriteBucketIndex(); err != nil {
				log.Debug("NATS will rebuild an index", "stream", name, "error", err)
			}
		})
	}
	group.Wait()
}

// CheckRecovery returns an error if the started server lacks a stream, which
// Barge would create empty, or has fewer records than the manifest.
func (t *Tracker) CheckRecovery(server *natsserver.Server) error {
	states, err := server.ListStreamStates()
	if err != nil {
		return err
	}
	for name := range t.manifest.Streams {
		if _, exists := states[name]; !exists {
			return fmt.Errorf("NATS did not open the stream %s; its log has the cause", name)
		}
	}
	// This finds records that were lost while the last server ran, which its manifest cannot show.
	records := states[bus.RecordsStreamName]
	var findings Findings
	findings.addLostRecords(t.manifest.countLostRecords(int(records.MessageCount), records.LastSequence))
	return findings.toError(t.directory)
}

// VerifiedSince returns the time since which no record has been lost.
func (t *Tracker) VerifiedSince() time.Time {
	t.manifestMutex.Lock()
	defer t.manifestMutex.Unlock()
	return t.manifest.VerifiedSince
}

// SetKey records the generated API key, or that none is in use if key is empty.
func (t *Tracker) SetKey(key string) {
	t.manifestMutex.Lock()
	defer t.manifestMutex.Unlock()
	t.manifest.KeyDigest = computeKeyDigest(key)
}

// AddWorkspaces records the names of cfg's workspaces.
func (t *Tracker) AddWorkspaces(cfg *config.Config) {
	t.manifestMutex.Lock()
	defer t.manifestMutex.Unlock()
	names := slices.AppendSeq(slices.Clone(t.manifest.Workspaces), maps.Keys(cfg.Workspaces))
	slices.Sort(names)
	t.manifest.Workspaces = slices.Compact(names)
}

// Run updates the manifest periodically, and once more when ctx ends.
func (t *Tracker) Run(ctx context.Context, server *natsserver.Server, catalog *store.Catalog) {
	hasFailed := false
	for isRunning := true; isRunning; {
		isRunning = syncutil.Sleep(ctx, manifestInterval) == nil
		err := t.Update(server, catalog)
		if err != nil && !hasFailed {
			t.log.Warn("cannot update the manifest", "error", err)
		}
		hasFailed = err != nil
	}
}

// Update writes the manifest if the store has changed.
func (t *Tracker) Update(server *natsserver.Server, catalog *store.Catalog) error {
	t.manifestMutex.Lock()
	defer t.manifestMutex.Unlock()
	t.manifest.RecordCount, t.manifest.RecordRevision = catalog.CountRecords()
	states, err := server.ListStreamStates()
	if err != nil {
		return err
	}
	if err := t.listBlocks(states); err != nil {
		return err
	}
	t.manifest.NeedsAudit = server.HasSeenDamage()
	// After a failed write, NATS counts a message that is not on disk.
	if !server.IsHealthy() || reflect.DeepEqual(t.manifest, t.written) {
		return nil
	}
	if err := t.manifest.Write(t.directory, false); err != nil {
		return err
	}
	t.written = t.manifest
	return nil
}

// listBlocks replaces the manifest's streams. It lists the blocks only of those
// that have changed, since a large store has thousands.
func (t *Tracker) listBlocks(states map[string]natsserver.StreamState) error {
	streams := map[string]StreamState{}
	if _, isRestoring := states[bus.RestoreMarker]; isRestoring { // a repeated restore deletes its streams
		t.manifest.Streams = streams
		return nil
	}
	maps.Copy(streams, t.manifest.Streams)
	if _, exists := states[migration.ObjectStreamName]; !exists {
		delete(streams, migration.ObjectStreamName) // the only stream that Barge deletes
	}
	for name, state := range states {
		listed, isListed := t.listedStates[name]
		if !bus.IsDurable(name) || isListed && listed == state {
			continue
		}
		files, err := filestore.OpenStream(natsserver.StreamsDirectory(t.directory), name)
		if err != nil {
			return err
		}
		var fileBytes int64
		for _, block := range files.Blocks {
			fileBytes += block.Size
		}
		streams[name] = StreamState{
			LastSequence: state.LastSequence, LastTime: state.LastTime, BlockSizes: getBlockSizes(files),
			IsShort: uint64(fileBytes) < state.ByteCount,
		}
	}
	t.manifest.Streams = streams
	t.listedStates = states
	return nil
}

// StopServer stops the server, and records the exact size of every block.
func (t *Tracker) StopServer(server *natsserver.Server) error {
	t.manifestMutex.Lock()
	defer t.manifestMutex.Unlock()
	states, err := server.ListStreamStates()
	isHealthy := server.IsHealthy() // a failed write may have left a partial record
	server.Stop()
	t.sequenceFiles.Range(func(_, value any) bool {
		file, _ := value.(*sequenceFile)
		err = errors.Join(err, file.close())
		return true
	})
	if err != nil || !isHealthy {
		return err
	}
	t.listedStates = nil
	if err := t.listBlocks(states); err != nil {
		return err
	}
	t.manifest.IsCleanStop = true
	t.manifest.NeedsAudit = server.HasSeenDamage()
	return t.manifest.Write(t.directory, false)
}
