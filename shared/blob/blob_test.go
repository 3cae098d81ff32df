package blob_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/blob"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/service"
	"github.com/barge/barge/shared/service/servicetest"
)

var must = servicetest.Must

// generateRandomBytes returns incompressible data, the worst case for a message's size.
func generateRandomBytes(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(data)
	return data
}

func countStoredMessages(t *testing.T, env *service.Env) uint64 {
	segments, err := env.Bus.StreamInfo(t.Context(), env.Bus.SegmentStream)
	must(t, err)
	small, err := env.Bus.StreamInfo(t.Context(), env.Bus.SmallStream)
	must(t, err)
	return segments.State.Msgs + small.State.Msgs
}

func TestBlobsOfEverySizeRoundTripAndDeleteCompletely(t *testing.T) {
	env := servicetest.NewEnv(t, config.Default())
	blobs := env.Store.Blobs
	sizes := []int{1, 256 << 10, 256<<10 + 1, blob.SegmentSize, blob.SegmentSize + 1, 2*blob.SegmentSize + 17}
	for _, size := range sizes {
		data := generateRandomBytes(size)
		ref, err := blobs.Put(t.Context(), ids.Blob.New(), data, disk.Input)
		must(t, err)
		for _, offset := range []int{0, size / 2, size - 1, size} {
			actual, err := io.ReadAll(blobs.Open(t.Context(), ref, int64(offset)))
			must(t, err)
			if !bytes.Equal(actual, data[offset:]) {
				t.Errorf("size %d, offset %d: the data read differs from the data written", size, offset)
			}
		}
		must(t, blobs.Delete(t.Context(), ref))
		if _, err := blobs.ReadRange(t.Context(), ref, 0, 1); !errors.Is(err, blob.ErrNotFound) {
			t.Errorf("reading a deleted blob: %v", err)
		}
	}
	if n := countStoredMessages(t, env); n != 0 {
		t.Errorf("%d messages are left", n)
	}
}

func TestRowReaderSupportsRandomAccess(t *testing.T) {
	env := servicetest.NewEnv(t, config.Default())
	random := rand.New(rand.NewPCG(1, 2))
	w := env.Store.Blobs.Create(t.Context(), ids.Blob.New(), disk.Input)
	lines := []string{""}
	for row := 1; row <= 300; row++ {
		size := random.IntN(10_000)
		if row == 150 {
			size = 2 * blob.SegmentSize
		}
		_, err := w.Write([]byte(strings.Repeat(" \t\r\n", random.IntN(3))))
		must(t, err)
		lines = append(lines, fmt.Sprint(row, strings.Repeat("x", size)))
		must(t, w.WriteLine(row, []byte(lines[row])))
	}
	ref, err := w.Close()
	must(t, err)

	rows := env.Store.Blobs.OpenRows(t.Context(), ref)
	for i, row := 0, 1; i < 100; i, row = i+1, row%300+1 {
		if i%4 == 0 {
			row = 1 + random.IntN(300)
			rows.Shrink(random.IntN(20_000))
		}
		line, offset, err := rows.Read(row)
		must(t, err)
		atOffset, err := env.Store.Blobs.ReadRange(t.Context(), ref, offset, len(line))
		must(t, err)
		if string(line) != lines[row] || string(atOffset) != lines[row] {
			t.Fatalf("row %d: got %.20q, and %.20q at its offset", row, line, atOffset)
		}
	}
}

func TestLineOffsetsAreBoundedAndEvenlySpaced(t *testing.T) {
	const rows, size = 1_000_000, 8000
	var builder blob.LineIndexBuilder
	for row := 1; row <= rows; row++ {
		builder.AddLine(row, int64(row-1)*size, size)
	}
	ref := batch.BlobRef{LineIndex: builder.LineIndex}
	if len(ref.LineOffsets) > 256 {
		t.Errorf("%d line offsets, expected at most 256", len(ref.LineOffsets))
	}
	for row := 1; row <= rows; row += 997 {
		lineOffset := ref.FindLineOffset(row)
		if lineOffset.Row > row || row-lineOffset.Row > rows/100 || lineOffset.Offset != int64(lineOffset.Row-1)*size {
			t.Fatalf("the line offset before row %d is %+v", row, lineOffset)
		}
	}
}

func TestDiscardAndSweepRemoveOnlyUnusedBlobs(t *testing.T) {
	env := servicetest.NewEnv(t, config.Default())
	blobs := env.Store.Blobs
	retained, err := blobs.Put(t.Context(), ids.Blob.New(), generateRandomBytes(blob.SegmentSize+5), disk.Input)
	must(t, err)
	before := countStoredMessages(t, env)

	w := blobs.Create(t.Context(), ids.Blob.New(), disk.Input)
	_, err = w.Write(generateRandomBytes(2*blob.SegmentSize + 5))
	must(t, err)
	w.Discard()
	if countStoredMessages(t, env) != before {
		t.Error("a discarded blob left messages")
	}

	for _, size := range []int{5, blob.SegmentSize + 5} {
		_, err := blobs.Put(t.Context(), ids.Blob.New(), generateRandomBytes(size), disk.Input)
		must(t, err)
	}
	_, err = blobs.Sweep(t.Context(), func(id string) bool { return id != retained.ID })
	must(t, err)
	if countStoredMessages(t, env) != before {
		t.Error("the sweep left messages, or removed a live blob")
	}
	_, err = blobs.ReadRange(t.Context(), retained, 0, int(retained.Bytes))
	must(t, err)
}
