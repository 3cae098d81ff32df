package localrun

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

const deliveredSuffix = "delivered"

// createStateRoot creates the directory that holds every run's state.
func createStateRoot(dataDir string) (string, error) {
	if dataDir == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return "", fmt.Errorf("there is no cache directory for the run's state (%w); give --data DIR", err)
		}
		dataDir = filepath.Join(cache, "barge")
	}
	if err := os.MkdirAll(dataDir, 0o700); err != nil {
		return "", fmt.Errorf("create the directory for the run's state: %w; choose another with --data", err)
	}
	return dataDir, nil
}

// runState is the directory of one run, which one process locks at a time.
type runState struct {
	path string
	lock *flock.Flock
}

func formatStateName(runID string) string { return "run-" + runID }

func lockState(root, runID string) (*runState, error) {
	path := filepath.Join(root, formatStateName(runID))
	s := &runState{path: path, lock: flock.New(filepath.Join(path, "lock"))}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	if isLocked, err := s.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("lock the run's state: %w", err)
	} else if !isLocked {
		return nil, fmt.Errorf("another process is already running these rows, with its state in %s", path)
	}
	return s, nil
}

// dataDir is Barge's data directory for one selection of the run's rows. There are
// several if the run was started with different files to reuse.
func (s *runState) dataDir(selection string) string { return filepath.Join(s.path, "live", selection) }

func (s *runState) unlock() { _ = s.lock.Unlock() } // the lock is released at exit anyway

// getSidecarPath names a file that is removed with the data of selection.
func (s *runState) getSidecarPath(selection, suffix string) string {
	return s.dataDir(selection) + "." + suffix
}

// markDelivered records that an output holds every result of selection. If that
// fails, the data is kept, and the next run writes the output again.
func (s *runState) markDelivered(selection string) {
	_ = os.WriteFile(s.getSidecarPath(selection, deliveredSuffix), nil, 0o600)
}

func (s *runState) isDelivered(selection string) bool {
	_, err := os.Stat(s.getSidecarPath(selection, deliveredSuffix))
	return err == nil
}

// unmarkDelivered must precede any new call for selection.
func (s *runState) unmarkDelivered(selection string) error {
	return os.RemoveAll(s.getSidecarPath(selection, deliveredSuffix))
}

// removeDelivered removes the data of each selection that is marked as
// delivered, and the whole state if no other is left.
func (s *runState) removeDelivered() (isDataLeft bool, err error) {
	entries, err := os.ReadDir(s.dataDir(""))
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return true, err
	}
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		if !s.isDelivered(entry.Name()) {
			isDataLeft = true
		} else if err := s.removeAtomically(s.dataDir(entry.Name())); err != nil {
			return true, err
		}
	}
	if isDataLeft {
		return true, s.removeOrphanedSidecars(entries)
	}
	err = s.removeAtomically(s.dataDir(""))
	s.unlock() // Windows removes no open file
	return false, errors.Join(err, os.Remove(s.lock.Path()), os.Remove(s.path))
}

func (s *runState) removeOrphanedSidecars(entries []os.DirEntry) (err error) {
	for _, entry := range entries {
		selection, _, _ := strings.Cut(entry.Name(), ".")
		_, statErr := os.Stat(s.dataDir(selection))
		if errors.Is(statErr, os.ErrNotExist) {
			err = errors.Join(err, os.RemoveAll(s.dataDir(entry.Name())))
		}
	}
	return err
}

// removeAtomically renames the directory first, so that a crash cannot leave
// half of it to be resumed from.
func (s *runState) removeAtomically(directory string) error {
	trash := filepath.Join(s.path, "trash")
	if err := os.RemoveAll(trash); err != nil {
		return err
	}
	if err := os.Rename(directory, trash); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return os.RemoveAll(trash)
}
