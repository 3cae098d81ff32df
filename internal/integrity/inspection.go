package integrity

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/barge/barge/internal/migration"
	"github.com/barge/barge/internal/natsserver"
	"github.com/barge/barge/internal/natsserver/filestore"
	"github.com/barge/barge/shared/bus"
)

// Depth selects how much of the store Inspect reads.
type Depth int

const (
	// Quick verifies everything that NATS would truncate or that a start acts
	// on. It skips older blob payloads, which are verified when they are read.
	Quick Depth = iota
	// Full verifies every byte.
	Full
)

// Inspection is the state of the streams' files. Making one changes nothing.
type Inspection struct {
	Directory string
	Manifest  *Manifest
	Streams   map[string]*StreamInspection
	Findings  Findings
	// IsRestoring is true during a restore, whose incomplete streams are not inspected.
	IsRestoring bool

	depth Depth
	// isMigrating is true from the first moved segment until the manifest lacks the Object Store of format 1.
	isMigrating bool
	// obsoleteDirectory is that of a stream whose deletion may have been interrupted, or empty.
	obsoleteDirectory string
}

// Inspect verifies the streams' files against their checksums and the manifest.
func Inspect(ctx context.Context, dataDirectory string, depth Depth) (*Inspection, error) {
	manifest, err := ReadManifest(dataDirectory)
	if err != nil {
		return nil, err
	}
	names, err := filestore.ListStreamNames(natsserver.StreamsDirectory(dataDirectory))
	if err != nil {
		return nil, err
	}
	inspection := &Inspection{
		Directory: dataDirectory, Manifest: manifest, Streams: map[string]*StreamInspection{},
		IsRestoring: slices.Contains(names, bus.RestoreMarker), depth: depth,
	}
	if inspection.IsRestoring {
		return inspection, nil
	}
	isCleanStop := manifest.IsCleanStop
	for _, name := range slices.AppendSeq(names, maps.Keys(manifest.Streams)) {
		if !bus.IsDurable(name) || inspection.Streams[name] != nil {
			continue
		}
		stream, err := inspection.scanStream(ctx, name)
		if err != nil {
			return nil, err
		}
		inspection.Streams[name] = stream
		// A release that writes no manifest may have run since.
		isCleanStop = isCleanStop && stream.LastSequence <= manifest.Streams[name].LastSequence
	}
	if err := inspection.explainMigration(ctx); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(inspection.Streams)) {
		inspection.checkStream(inspection.Streams[name], isCleanStop)
	}
	return inspection, inspection.checkRepairJournal()
}

// RepairJournalPath is the path of the file that exists from the start of a repair to its end.
func RepairJournalPath(dataDirectory string) string {
	return filepath.Join(dataDirectory, "repair-journal")
}

func (i *Inspection) checkRepairJournal() error {
	path := RepairJournalPath(i.Directory)
	_, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	i.Findings.Add(Damaged, i.RelativePath(path), "a repair was interrupted")
	return nil
}

// RelativePath returns path relative to the data directory, with forward slashes.
func (i *Inspection) RelativePath(path string) string {
	relative, err := filepath.Rel(i.Directory, path)
	if err != nil {
		return path
	}
	return filepath.ToSlash(relative)
}

// Verify returns a DamageError if the data directory is damaged. It changes nothing.
func Verify(ctx context.Context, dataDirectory string, depth Depth) (*Inspection, error) {
	inspection, err := Inspect(ctx, dataDirectory, depth)
	if err != nil {
		return nil, err
	}
	if err := inspection.Findings.toError(dataDirectory); err != nil {
		return nil, err
	}
	scope := inspection.selectAuditScope()
	if scope == ScopeNone {
		return inspection, nil
	}
	inventory, err := inspection.LoadInventory(ctx, scope)
	if err != nil {
		return nil, err
	}
	findings, err := inventory.Audit()
	if err != nil {
		return nil, err
	}
	return inspection, findings.toError(dataDirectory)
}

// selectAuditScope returns the records that show whether the unexplained blocks held live data.
func (i *Inspection) selectAuditScope() Scope {
	if len(i.Streams) == 0 {
		return ScopeNone
	}
	if i.depth == Full || !i.Manifest.exists() || i.Manifest.NeedsAudit || i.isMigrating {
		return ScopeAll
	}
	scope := ScopeNone
	for name, stream := range i.Streams {
		switch {
		case len(stream.UnexplainedBlocks) == 0 && !i.Manifest.Streams[name].IsShort:
		case name == bus.RecordsStreamName || isBlobStream(name):
			return ScopeAll
		case name == bus.ResultsStreamName || name == bus.StateStreamName:
			scope = ScopeUnended
		}
	}
	return scope
}

var blobStreamNames = []string{bus.SmallStreamName, bus.SegmentsStreamName, migration.ObjectStreamName}

func isBlobStream(name string) bool {
	return slices.Contains(blobStreamNames, name)
}

// VerifyKey returns a DamageError if key, the content of the file at path, is
// not the generated API key that the server last used.
func VerifyKey(dataDirectory, path, key string) error {
	manifest, err := ReadManifest(dataDirectory)
	if err != nil {
		return err
	}
	if manifest.MatchesKey(key) {
		return nil
	}
	var findings Findings
	findings.Add(Damaged, filepath.Base(path), "the file is missing, or does not hold the API key that Barge generated")
	return findings.toError(dataDirectory)
}
