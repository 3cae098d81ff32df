package filestore

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/internal/natsserver"
)

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// runServer calls use with the stream TEST of a real server on directory, and then stops the server.
func runServer(t testing.TB, directory string, use func(jetstream.JetStream, jetstream.Stream)) {
	t.Helper()
	server, err := natsserver.Start(natsserver.Options{Dir: directory, Log: slog.New(slog.DiscardHandler)})
	requireNoError(t, err)
	defer server.Stop()
	conn, err := server.Connect()
	requireNoError(t, err)
	defer conn.Close()
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(time.Minute))
	requireNoError(t, err)
	stream, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "TEST", Subjects: []string{"test.*"}})
	requireNoError(t, err)
	use(js, stream)
}

// writeStream stores five messages, deletes the second and erases the fourth.
func writeStream(t testing.TB, payloadSize int) (directory string, stream *Stream, data []byte) {
	t.Helper()
	directory = t.TempDir()
	runServer(t, directory, func(js jetstream.JetStream, stream jetstream.Stream) {
		for number := 1; number <= 5; number++ {
			_, err := js.PublishMsg(t.Context(), &nats.Msg{
				Subject: fmt.Sprint("test.", number), Header: nats.Header{"Name": {"value"}},
				Data: bytes.Repeat([]byte{byte('0' + number)}, payloadSize),
			})
			requireNoError(t, err)
		}
		requireNoError(t, stream.DeleteMsg(t.Context(), 2))
		requireNoError(t, stream.SecureDeleteMsg(t.Context(), 4))
	})
	stream, err := OpenStream(natsserver.StreamsDirectory(directory), "TEST")
	requireNoError(t, err)
	data, err = os.ReadFile(stream.Blocks[0].Path)
	requireNoError(t, err)
	return directory, stream, data
}

func scanBlock(t *testing.T, block *Block, data []byte, options ScanOptions) *BlockScan {
	t.Helper()
	requireNoError(t, os.WriteFile(block.Path, data, 0o600))
	block.Size = int64(len(data))
	scan, err := block.Scan(options)
	requireNoError(t, err)
	return scan
}

func flipBit(data []byte, bit int) []byte {
	flipped := bytes.Clone(data)
	flipped[bit/8] ^= 1 << (bit % 8)
	return flipped
}

func TestReadsTheFilesOfRealServer(t *testing.T) {
	t.Parallel()
	_, stream, data := writeStream(t, 3)
	metadata, err := stream.ReadMetadata()
	requireNoError(t, err)
	if !bytes.Contains(metadata, []byte(`"name":"TEST"`)) {
		t.Errorf("metadata is %q", metadata)
	}
	lastSequence, isCurrent, err := stream.ReadIndex()
	if lastSequence != 5 || !isCurrent || err != nil {
		t.Errorf("ReadIndex returned %d, %v, %v; expected 5, true, nil", lastSequence, isCurrent, err)
	}
	scan := scanBlock(t, stream.Blocks[0], data, ScanOptions{ListMessages: true})
	var contents []string
	requireNoError(t, ReadEach(scan.Messages, func(message Message, data []byte) error {
		contents = append(contents, fmt.Sprint(message.Sequence, " ", message.Subject, " ", string(data)))
		return nil
	}))
	expected := []string{"1 test.1 111", "2 test.2 222", "3 test.3 333", "5 test.5 555"}
	if !slices.Equal(contents, expected) || !slices.Equal(scan.Tombstones, []uint64{2, 4}) || len(scan.Invalid) > 0 {
		t.Errorf("messages %q, tombstones %v, invalid ranges %v", contents, scan.Tombstones, scan.Invalid)
	}
}

func TestEveryFlippedBitIsDetectedAndCorrected(t *testing.T) {
	t.Parallel()
	_, stream, data := writeStream(t, 3)
	block := stream.Blocks[0]
	codec := block.newCodec()
	for bit := range 8 * len(data) {
		flipped := flipBit(data, bit)
		scan := block.scanData(flipped, ScanOptions{})
		if len(scan.Invalid) != 1 || scan.HasIncompleteTail {
			t.Fatalf("bit %d: invalid ranges %v, incomplete tail %v", bit, scan.Invalid, scan.HasIncompleteTail)
		}
		invalid := scan.Invalid[0]
		codec.correctRecord(flipped[invalid.Offset : invalid.Offset+invalid.Size])
		if !bytes.Equal(flipped, data) {
			t.Fatalf("bit %d was not corrected", bit)
		}
	}
}

func TestEveryPartialAppendIsAnIncompleteTail(t *testing.T) {
	t.Parallel()
	_, stream, data := writeStream(t, 3)
	for size := range data {
		scan := stream.Blocks[0].scanData(data[:size], ScanOptions{})
		if len(scan.Invalid) > 1 || len(scan.Invalid) == 1 && !scan.HasIncompleteTail {
			t.Fatalf("size %d: invalid ranges %v, incomplete tail %v", size, scan.Invalid, scan.HasIncompleteTail)
		}
	}
}

func TestPrefixScanDetectsDamageToSizeAndSequence(t *testing.T) {
	t.Parallel()
	_, stream, data := writeStream(t, 2*maxVerifiedSize)
	block := stream.Blocks[0]
	options := ScanOptions{SkipLargePayloads: true, ListMessages: true}
	for _, message := range scanBlock(t, block, data, options).Messages {
		for bit := 8 * message.Offset; bit < 8*(message.Offset+12); bit++ {
			isHeaderBit := bit == 8*message.Offset+31 // only fails the read of this message
			if !isHeaderBit && len(scanBlock(t, block, flipBit(data, bit), options).Invalid) == 0 {
				t.Fatalf("bit %d of message %d was not detected", bit-8*message.Offset, message.Sequence)
			}
		}
	}
	if invalid := scanBlock(t, block, flipBit(data, 8*1000), options).Invalid; len(invalid) > 0 {
		t.Errorf("the payload was read: invalid ranges %v", invalid)
	}
}

func TestServerOpensSalvagedBlockAndTombstone(t *testing.T) {
	t.Parallel()
	directory, stream, data := writeStream(t, 100)
	clear(data[40:60])
	scanBlock(t, stream.Blocks[0], data, ScanOptions{})
	salvage, err := stream.Blocks[0].Salvage()
	requireNoError(t, err)
	requireNoError(t, os.WriteFile(stream.Blocks[0].Path, salvage.Data, 0o600))
	next := stream.NewBlock(2)
	requireNoError(t, os.WriteFile(next.Path, next.EncodeTombstone(9, time.Now()), 0o600))
	requireNoError(t, os.Remove(stream.IndexPath()))
	runServer(t, directory, func(_ jetstream.JetStream, stream jetstream.Stream) {
		if state := stream.CachedInfo().State; state.FirstSeq != 3 || state.Msgs != 2 || state.LastSeq != 9 {
			t.Errorf("state is %+v; expected messages 3 and 5, and last sequence 9", state)
		}
	})
}

func FuzzScanData(f *testing.F) {
	_, stream, data := writeStream(f, 3)
	f.Add(data)
	f.Add(flipBit(data, 170))
	f.Fuzz(func(t *testing.T, data []byte) {
		block := stream.Blocks[0]
		var intact []byte
		offset := 0
		for _, invalid := range block.scanData(data, ScanOptions{}).Invalid {
			intact = append(intact, data[offset:invalid.Offset]...)
			offset = invalid.Offset + invalid.Size
		}
		intact = append(intact, data[offset:]...)
		if invalid := block.scanData(intact, ScanOptions{}).Invalid; len(invalid) > 0 {
			t.Errorf("the intact records have the invalid ranges %v", invalid)
		}
	})
}
