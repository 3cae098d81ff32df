package rowplan

import (
	"errors"
	"testing"

	"github.com/barge/barge/shared/disk"
)

func TestCopiesShareAPartOfTheFreeSpace(t *testing.T) {
	guard, err := disk.NewGuard(t.TempDir(), 1)
	if err != nil {
		t.Fatal(err)
	}
	planner := NewPlanner(nil, guard, "")
	copyBytes := guard.Free() / 6
	release, err := planner.reserveSpace(copyBytes)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := planner.reserveSpace(copyBytes); !errors.Is(err, disk.ErrFull) {
		t.Errorf("a second copy got %v, expected ErrFull", err)
	}
	release()
	if _, err := planner.reserveSpace(copyBytes); err != nil {
		t.Errorf("a copy after the release got %v", err)
	}
}
