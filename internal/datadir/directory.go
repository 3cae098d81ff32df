// Package datadir manages the data directory: its lock, its format version, its generated API key and the embedded
// NATS server's store. It also checks and repairs a directory that is not in use.
package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gofrs/flock"
	"github.com/natefinch/atomic"

	"github.com/barge/barge/internal/integrity"
	"github.com/barge/barge/internal/natsserver"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/config"
)

// ErrInUse means that another process has locked the data directory.
var ErrInUse = errors.New("the data directory is in use by another Barge process")

// Directory is a locked data directory.
type Directory struct {
	path string
	lock *flock.Flock
}

// Open locks the data directory at path, and creates it if it does not exist.
func Open(path string) (*Directory, error) {
	if path == "" {
		return nil, errors.New("no data directory was given")
	}
	directory := newDirectory(path)
	hasFormatFile, err := directory.checkFormat()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, fmt.Errorf("create the data directory: %w", err)
	}
	if err := directory.acquireLock(); err != nil {
		return nil, err
	}
	if !hasFormatFile {
		if err := directory.writeFormat(); err != nil {
			directory.Close()
			return nil, err
		}
	}
	return directory, nil
}

// CheckExists returns an error if path is not a data directory. It writes nothing.
func CheckExists(path string) error {
	directory := newDirectory(path)
	if _, err := os.Stat(directory.formatFile()); err != nil && !directory.hasStore() {
		return fmt.Errorf("%s is not a data directory of Barge's: %w", path, err)
	}
	return nil
}

func newDirectory(path string) *Directory {
	return &Directory{path: path, lock: flock.New(filepath.Join(path, "lock"))}
}

func (d *Directory) acquireLock() error {
	isLocked, err := d.lock.TryLock()
	if err != nil {
		return fmt.Errorf("lock the data directory: %w", err)
	}
	if !isLocked {
		return fmt.Errorf("%w: %s", ErrInUse, d.path)
	}
	return nil
}

// UpdateFormat records that the data has been migrated, so that an earlier release rejects the directory untouched.
func (d *Directory) UpdateFormat() error {
	if text, err := os.ReadFile(d.formatFile()); err == nil && string(text) == fmt.Sprintln(bus.FormatVersion) {
		return nil
	}
	return d.writeFormat()
}

func (d *Directory) writeFormat() error {
	return atomic.WriteFile(d.formatFile(), strings.NewReader(fmt.Sprintln(bus.FormatVersion)))
}

func (d *Directory) formatFile() string { return filepath.Join(d.path, "format") }

// Path returns the path that was passed to Open.
func (d *Directory) Path() string { return d.path }

// KeyFile returns the path of the file that stores the generated API key.
func (d *Directory) KeyFile() string { return filepath.Join(d.path, "api-key") }

// checkFormat returns an error if this release cannot read the directory's format. It runs before anything is
// written, even the lock file.
func (d *Directory) checkFormat() (hasFormatFile bool, err error) {
	text, err := os.ReadFile(d.formatFile())
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	version, err := strconv.Atoi(strings.TrimSpace(string(text)))
	isVersion := err == nil && version >= 1
	switch {
	case isVersion && version <= bus.FormatVersion:
		return true, nil
	case isVersion:
		return false, fmt.Errorf("the data in %s has format %d, which is newer than this Barge's %d: %w "+
			"(if none has used it, the file format is damaged: run barge check --data '%[1]s')",
			d.path, version, bus.FormatVersion, bus.ErrNewerFormat)
	case d.hasStore():
		return false, &integrity.DamageError{Directory: d.path, Findings: integrity.Findings{newFormatFinding()}}
	}
	return false, fmt.Errorf("%s does not hold a format version, so %s is not Barge's data directory",
		d.formatFile(), d.path)
}

func newFormatFinding() integrity.Finding {
	message := fmt.Sprintf("the file does not hold the format version of the streams, %d", bus.FormatVersion)
	return integrity.Finding{Kind: integrity.Damaged, Name: "format", Message: message}
}

// hasStore reports whether an embedded server has used the directory.
func (d *Directory) hasStore() bool {
	_, streamsErr := os.Stat(natsserver.StreamsDirectory(d.path))
	_, stateErr := os.Stat(integrity.StateDirectory(d.path))
	return streamsErr == nil || stateErr == nil
}

// ReadKey returns the generated API key, or "" if there is none. It returns an *integrity.DamageError if the key
// does not match the manifest.
func (d *Directory) ReadKey() (string, error) {
	text, err := os.ReadFile(d.KeyFile())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	key := strings.TrimSpace(string(text))
	return key, integrity.VerifyKey(d.path, d.KeyFile(), key)
}

// EnsureKey is ReadKey, but generates and stores a key if there is none.
func (d *Directory) EnsureKey() (string, error) {
	key, err := d.ReadKey()
	if key != "" || err != nil {
		return key, err
	}
	key = config.GenerateSecret()
	return key, d.writeKey(key)
}

// RestoreKey stores key, unless key is "" or the key file exists.
func (d *Directory) RestoreKey(key string) error {
	if key == "" {
		return nil
	}
	if _, err := os.Stat(d.KeyFile()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return d.writeKey(key)
}

func (d *Directory) writeKey(key string) error {
	return atomic.WriteFile(d.KeyFile(), strings.NewReader(key+"\n")) // a new file has mode 0600
}

// Close releases the lock.
func (d *Directory) Close() { _ = d.lock.Unlock() }
