package store

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/barge/barge/shared/batch"
)

func TestFilesYieldsEachIDAfterCursorWhileCallerDeletes(t *testing.T) {
	formatID := func(number int) string { return fmt.Sprintf("file-%04d", number) }
	rapid.Check(t, func(t *rapid.T) {
		fileCount := rapid.IntRange(0, 4*scanPageSize).Draw(t, "fileCount")
		order := Order(rapid.Bool().Draw(t, "order"))
		afterID := "" // or else a stored id, which is even, or a missing one
		if rapid.Bool().Draw(t, "hasCursor") {
			afterID = formatID(rapid.IntRange(0, 2*fileCount).Draw(t, "cursor"))
		}
		catalog := newCatalog(nil)
		var expected, actual []string
		for i := range fileCount {
			id := formatID(2 * i)
			catalog.files.put(catalog.files.pack(&batch.File{ID: id}))
			if afterID == "" || order == OldestFirst && id > afterID || order == NewestFirst && id < afterID {
				expected = append(expected, id)
			}
		}
		if order == NewestFirst {
			slices.Reverse(expected)
		}
		isDeleting := rapid.Bool().Draw(t, "isDeleting")
		for file := range catalog.Files(order, afterID) {
			actual = append(actual, file.ID)
			if isDeleting {
				catalog.mu.Lock()
				catalog.files.remove(file.ID)
				catalog.mu.Unlock()
			}
			if len(actual) > fileCount {
				break
			}
		}
		if !slices.Equal(actual, expected) {
			t.Fatalf("Files yielded %v, expected %v", actual, expected)
		}
	})
}
