package datadir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/internal/integrity"
	"github.com/barge/barge/internal/integrity/repair"
	"github.com/barge/barge/shared/bus"
)

// Report is the result of Check or Repair. barge.CheckReport documents its fields.
type Report struct {
	IsDamaged          bool
	Findings           integrity.Findings
	OriginalsDirectory string
}

// Check verifies all data in the directory at path, which no server may be using. It changes nothing.
func Check(ctx context.Context, path string) (*Report, error) {
	directory, err := lockExisting(path)
	if err != nil {
		return nil, err
	}
	defer directory.Close()
	return directory.checkData(ctx)
}

// Repair recovers what can be read from the directory at path, so that a server starts on it again.
// It preserves the damaged files, and can be repeated after an interruption.
func Repair(ctx context.Context, path string, log *slog.Logger) (*Report, error) {
	directory, err := lockExisting(path)
	if err != nil {
		return nil, err
	}
	defer directory.Close()
	report, err := directory.checkData(ctx)
	if err != nil || !report.IsDamaged && len(report.Findings.Filter(integrity.Orphaned)) == 0 {
		return report, err
	}
	journal, err := repair.OpenJournal(directory.path)
	if err != nil {
		return nil, err
	}
	if err := directory.repairData(ctx, journal, log); err != nil {
		return nil, fmt.Errorf("the repair is incomplete, and can be repeated: %w", err)
	}
	report, err = directory.checkData(ctx)
	if err != nil {
		return nil, err
	}
	report.Findings = slices.Concat(journal.Findings, report.Findings.Filter(integrity.Damaged))
	if len(journal.Findings) > 0 {
		report.OriginalsDirectory = journal.OriginalsDirectory()
	}
	return report, nil
}

// lockExisting differs from Open in that it creates no directory and accepts a damaged format file.
func lockExisting(path string) (*Directory, error) {
	if err := CheckExists(path); err != nil {
		return nil, err
	}
	directory := newDirectory(path)
	return directory, directory.acquireLock()
}

func (d *Directory) checkData(ctx context.Context) (*Report, error) {
	inspection, err := integrity.Inspect(ctx, d.path, integrity.Full)
	if err != nil {
		return nil, err
	}
	if inspection.IsRestoring {
		return nil, bus.ErrRestoring
	}
	findings, err := d.checkFormatAndKey(inspection)
	if err != nil {
		return nil, err
	}
	inventory, err := inspection.LoadInventory(ctx, integrity.ScopeAll)
	if err != nil {
		return nil, err
	}
	auditFindings, err := inventory.Audit()
	if err != nil {
		return nil, err
	}
	findings = slices.Concat(findings, inspection.Findings, auditFindings)
	return &Report{IsDamaged: len(findings.Filter(integrity.Damaged)) > 0, Findings: findings}, nil
}

// checkFormatAndKey checks the format and the API key. A newer format counts as
// damage only if every stream with metadata contradicts it.
func (d *Directory) checkFormatAndKey(inspection *integrity.Inspection) (findings integrity.Findings, err error) {
	hasMetadata := false
	for name, stream := range inspection.Streams {
		metadata := map[string]string{}
		for key, value := range gjson.GetBytes(stream.Metadata, "metadata").Map() {
			metadata[key] = value.Str
		}
		if err := bus.CheckFormat(name, metadata); err != nil {
			return nil, err
		}
		hasMetadata = hasMetadata || stream.Metadata != nil
	}
	_, err = d.checkFormat()
	_, isDamaged := errors.AsType[*integrity.DamageError](err)
	if isDamaged || hasMetadata && errors.Is(err, bus.ErrNewerFormat) {
		findings = append(findings, newFormatFinding())
	} else if err != nil {
		return nil, err
	}
	_, err = d.ReadKey()
	if damage, isDamaged := errors.AsType[*integrity.DamageError](err); isDamaged {
		return append(findings, damage.Findings...), nil
	}
	return findings, err
}

func (d *Directory) repairData(ctx context.Context, journal *repair.Journal, log *slog.Logger) error {
	if err := d.repairFormat(journal); err != nil {
		return err
	}
	if err := d.repairKey(journal); err != nil {
		return err
	}
	if err := journal.RepairStore(ctx, log); err != nil {
		return err
	}
	return journal.Finish()
}

// repairFormat requires that checkFormatAndKey has returned no error.
func (d *Directory) repairFormat(journal *repair.Journal) error {
	if hasFormatFile, err := d.checkFormat(); hasFormatFile && err == nil {
		return nil
	}
	if err := journal.Preserve(d.formatFile()); err != nil {
		return err
	}
	err := journal.Report(integrity.Recovered, "format", "wrote the format version, %d", bus.FormatVersion)
	if err != nil {
		return err
	}
	return d.writeFormat()
}

func (d *Directory) repairKey(journal *repair.Journal) error {
	manifest, err := integrity.ReadManifest(d.path)
	if err != nil {
		return err
	}
	content, err := os.ReadFile(d.KeyFile())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	isOriginal := func() bool { return manifest.MatchesKey(strings.TrimSpace(string(content))) }
	if isOriginal() {
		return nil
	}
	if err := journal.Preserve(d.KeyFile()); err != nil {
		return err
	}
	name := filepath.Base(d.KeyFile())
	for bit := range 8 * len(content) {
		content[bit/8] ^= 1 << (bit % 8)
		if isOriginal() {
			err := journal.Report(integrity.Recovered, name, "corrected one flipped bit")
			return errors.Join(err, integrity.ReplaceFile(d.KeyFile(), content, true))
		}
		content[bit/8] ^= 1 << (bit % 8)
	}
	err = journal.Report(integrity.Lost, name, "the API key is lost; the next start generates a new one")
	if err != nil {
		return err
	}
	if err := os.RemoveAll(d.KeyFile()); err != nil {
		return err
	}
	manifest.KeyDigest = ""
	return manifest.Write(d.path, true)
}
