package store

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/barge/barge/internal/natsserver"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/ids"
)

// fixture is a Store on an embedded server.
type fixture struct {
	*testing.T
	*Store
	dir  string
	stop func()
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func newFixture(t *testing.T, dir string) *fixture {
	f := &fixture{T: t, dir: dir}
	log := slog.New(slog.DiscardHandler)
	server, err := natsserver.Start(natsserver.Options{Dir: dir, Log: log})
	f.must(err)
	conn, err := server.Connect()
	f.must(err)
	ctx, cancel := context.WithCancel(t.Context())
	f.stop = sync.OnceFunc(func() { cancel(); conn.Close(); server.Stop() })
	t.Cleanup(f.stop)
	guard, err := disk.NewGuard(dir, 1)
	f.must(err)
	b, err := bus.Open(ctx, conn, guard, bus.Options{Replicas: 1, Embedded: true, Log: log})
	f.must(err)
	f.Store, err = Open(ctx, b, dir)
	f.must(err)
	return f
}

func (f *fixture) addBatch() *batch.Record {
	file := &batch.File{
		ID:        ids.File.New(),
		Workspace: "w",
		Name:      "rows",
		Content:   batch.BlobRef{ID: ids.Blob.New(), Bytes: 5},
	}
	file.SetTimestamps(time.Now().UTC(), 60)
	f.must(f.Files.Create(f.Context(), file.ID, file))
	r := &batch.Record{ID: ids.Batch.New(), Workspace: "w", InputFileID: file.ID, Lines: file.Content, Total: 1}
	r.Start(time.Now().UTC())
	f.must(f.Batches.Create(f.Context(), r.ID, r))
	return r
}

func (f *fixture) endBatch(r *batch.Record) {
	_, err := f.Batches.Update(f.Context(), r.ID, func(r *batch.Record) error {
		r.End(
			batch.Totals{Succeeded: 1, Spend: []batch.Spend{{Day: "2027-01-02", Model: "m", Cost: 5}}},
			"",
			"",
			time.Now().UTC(),
		)
		return nil
	})
	f.must(err)
}

func (f *fixture) saveCheckpoint() *checkpoint {
	f.must(f.Catalog.Sync(f.Context()))
	stream, err := f.Catalog.bus.StreamInfo(f.Context(), f.Catalog.bus.RecordStream)
	f.must(err)
	checkpoint := newCheckpoint(f.dir, stream)
	f.must(checkpoint.save(f.Catalog))
	return checkpoint
}

// assertRestart checks that a restart restores the catalog, from the checkpoint if
// expectResumed.
func (f *fixture) assertRestart(expectResumed bool) {
	f.Helper()
	f.must(f.Catalog.Sync(f.Context()))
	f.stop()
	getContents := func(c *Catalog) []any {
		batches := slices.Collect(c.Batches(OldestFirst, ""))
		files := slices.Collect(c.Files(OldestFirst, ""))
		return []any{
			c.revision,
			c.active,
			batches,
			files,
			c.blobRefCounts,
			c.costByPeriod,
			c.archives,
			c.tombstoneIDs,
			c.ListSpend("w"),
		}
	}
	expected := getContents(f.Catalog)
	if actual := getContents(newFixture(f.T, f.dir).Catalog); !reflect.DeepEqual(actual, expected) {
		f.Errorf("after the restart the catalog is\n%+v, expected\n%+v", actual, expected)
	}
	if _, err := os.Stat(filepath.Join(f.dir, checkpointFileName)); errors.Is(err, fs.ErrNotExist) == expectResumed {
		f.Errorf("expected the checkpoint file to exist: %v; Stat returned %v", expectResumed, err)
	}
}

func TestOpenResumesFromCheckpoint(t *testing.T) {
	t.Parallel()
	f := newFixture(t, t.TempDir())
	f.addBatch()
	f.endBatch(f.addBatch())
	ending := f.addBatch()
	deleted := f.addBatch()
	f.endBatch(deleted)
	f.saveCheckpoint()

	f.addBatch()
	f.endBatch(ending)
	f.must(f.DeleteBatch(t.Context(), deleted.ID))
	f.must(f.DeleteFile(t.Context(), deleted.InputFileID))
	f.assertRestart(true)
}

func TestOpenDiscardsInvalidCheckpoint(t *testing.T) {
	t.Parallel()
	rewriteHeader := func(change func(*checkpointHeader)) func(*fixture, *checkpoint) {
		return func(f *fixture, checkpoint *checkpoint) {
			change(&checkpoint.header)
			checkpoint.header.Batches = 0
			checkpoint.header.Files = 0
			file, err := os.Create(checkpoint.path)
			f.must(err)
			f.must(errors.Join(checkpoint.write(file, nil), file.Close()))
		}
	}
	for name, invalidate := range map[string]func(*fixture, *checkpoint){
		"another layout": rewriteHeader(func(h *checkpointHeader) { h.Layout += "." }),
		"another stream": rewriteHeader(func(h *checkpointHeader) { h.StreamCreatedAt = time.Now() }),
		"ahead":          rewriteHeader(func(h *checkpointHeader) { h.Revision += 100 }),
		"truncated":      func(f *fixture, checkpoint *checkpoint) { f.must(os.Truncate(checkpoint.path, 100)) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, t.TempDir())
			f.endBatch(f.addBatch())
			invalidate(f, f.saveCheckpoint())
			f.addBatch()
			f.assertRestart(false)
		})
	}
}

func TestOpenDiscardsOldCheckpointOnlyIfMarkerHasExpired(t *testing.T) {
	t.Parallel()
	for _, hasExpired := range []bool{false, true} {
		f := newFixture(t, t.TempDir())
		record := f.addBatch()
		checkpoint := f.saveCheckpoint()
		checkpoint.header.SavedAt = time.Now().Add(-EmbeddedMarkerTTL)
		entries := slices.AppendSeq(slices.Collect(f.Catalog.batches.entries.Values()), f.Catalog.files.entries.Values())
		file, err := os.Create(checkpoint.path)
		f.must(err)
		f.must(errors.Join(checkpoint.write(file, entries), file.Close()))
		f.must(f.DeleteFile(t.Context(), record.InputFileID))
		if hasExpired {
			f.must(f.bus.Records.PurgeWithoutMarker(t.Context(), "file."+record.InputFileID))
		}
		f.assertRestart(!hasExpired)
	}
}

func TestCheckpointIsDue(t *testing.T) {
	now := time.Now()
	for _, c := range []struct {
		entryCount int
		writeCount uint64
		age        time.Duration
		isDue      bool
	}{
		{entryCount: 0, writeCount: minWritesPerCheckpoint - 1, age: time.Minute, isDue: false},
		{entryCount: 0, writeCount: minWritesPerCheckpoint, age: time.Minute, isDue: true},
		{entryCount: 800_000, writeCount: 99_999, age: time.Minute, isDue: false},
		{entryCount: 800_000, writeCount: 100_000, age: time.Minute, isDue: true},
		{entryCount: 800_000, writeCount: 1, age: 2 * time.Hour, isDue: true},
		{entryCount: 800_000, writeCount: 0, age: 2 * time.Hour, isDue: false},
	} {
		p := checkpoint{header: checkpointHeader{Revision: 7, Files: c.entryCount, SavedAt: now.Add(-c.age)}}
		if p.isDue(7+c.writeCount, now) != c.isDue {
			t.Errorf("isDue returned %v for %+v", !c.isDue, c)
		}
	}
}
