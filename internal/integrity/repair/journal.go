package repair

import (
	"bytes"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/barge/barge/internal/integrity"
	"github.com/barge/barge/internal/natsserver"
	"github.com/barge/barge/shared/bus"
)

// unknownSequence bounds a loss that no later message follows.
const unknownSequence = math.MaxInt64

const reportName = "report.jsonl"

// Journal is the state of a repair. It is stored before each change that
// removes the evidence of a loss, so that an interrupted repair can be repeated.
type Journal struct {
	// OriginalsName is the subdirectory of the data directory that holds the damaged files.
	OriginalsName string `json:"originals_name"`
	// LossBounds has, for each stream that lost messages, a sequence above all of them.
	LossBounds map[string]uint64 `json:"loss_bounds"`
	// Findings are those of every attempt. They are stored in reportName.
	Findings integrity.Findings `json:"-"`

	directory  string
	isReported map[integrity.Finding]bool
}

// OpenJournal continues an interrupted repair of dataDirectory, or begins one.
// No server starts on the directory until Finish.
func OpenJournal(dataDirectory string) (*Journal, error) {
	j := &Journal{directory: dataDirectory, isReported: map[integrity.Finding]bool{}}
	data, err := os.ReadFile(integrity.RepairJournalPath(dataDirectory))
	if errors.Is(err, fs.ErrNotExist) {
		j.OriginalsName = "damaged-" + time.Now().UTC().Format("20060102T150405.000Z")
		j.LossBounds = map[string]uint64{}
		return j, j.save()
	} else if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(data, j); err != nil {
		return nil, fmt.Errorf("decode %s: %w; remove the file and repeat the repair",
			integrity.RepairJournalPath(dataDirectory), err)
	}
	return j, j.loadReport()
}

func (j *Journal) loadReport() error {
	data, err := os.ReadFile(filepath.Join(j.OriginalsDirectory(), reportName))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for line := range bytes.Lines(data) {
		var finding integrity.Finding
		if json.Unmarshal(line, &finding) == nil { // an interruption can leave a partial line
			j.Findings = append(j.Findings, finding)
			j.isReported[finding] = true
		}
	}
	return nil
}

func (j *Journal) save() error {
	data, err := json.Marshal(j)
	if err != nil {
		return err
	}
	return integrity.ReplaceFile(integrity.RepairJournalPath(j.directory), data, true)
}

// Report stores a finding, unless an earlier attempt has stored it.
func (j *Journal) Report(kind integrity.Kind, name, format string, args ...any) error {
	finding := integrity.Finding{Kind: kind, Name: name, Message: fmt.Sprintf(format, args...)}
	if j.isReported[finding] {
		return nil
	}
	j.isReported[finding] = true
	j.Findings = append(j.Findings, finding)
	line, err := json.Marshal(finding)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(j.OriginalsDirectory(), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(j.OriginalsDirectory(), reportName), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(append(line, '\n'))
	return errors.Join(err, file.Close())
}

func (j *Journal) addLoss(stream string, bound uint64) error {
	j.LossBounds[stream] = max(j.LossBounds[stream], bound)
	return j.save()
}

func (j *Journal) hasLoss(stream string) bool { return j.LossBounds[stream] > 0 }

func (j *Journal) hasRecordLoss() bool { return j.hasLoss(bus.RecordsStreamName) }

// OriginalsDirectory holds the damaged files and the report.
func (j *Journal) OriginalsDirectory() string { return filepath.Join(j.directory, j.OriginalsName) }

// Preserve puts the file at path, if there is one, into OriginalsDirectory. The
// caller may then remove or replace it, but must not write to it.
func (j *Journal) Preserve(path string) error {
	relative, err := filepath.Rel(j.directory, path)
	if err != nil {
		return err
	}
	target := filepath.Join(j.OriginalsDirectory(), relative)
	if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil {
		return err
	}
	err = os.Link(path, target)
	if errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil { // the file system has no hard links
		err = natsserver.CopyFile(path, target)
	}
	if err != nil {
		return fmt.Errorf("preserve %s: %w", path, err)
	}
	return integrity.SyncDirectory(filepath.Dir(target))
}

// Finish allows a server to start again.
func (j *Journal) Finish() error {
	if err := os.Remove(integrity.RepairJournalPath(j.directory)); err != nil {
		return err
	}
	return integrity.SyncDirectory(j.directory)
}
