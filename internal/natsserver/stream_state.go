package natsserver

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/barge/barge/internal/natsserver/accounts"
)

// StreamsDirectory returns the directory under dataDirectory that holds Barge's streams.
func StreamsDirectory(dataDirectory string) string {
	return filepath.Join(dataDirectory, server.JetStreamStoreDir, accounts.Barge, "streams")
}

// StreamState changes with every write to a stream and every removal from it.
type StreamState struct {
	LastSequence uint64
	LastTime     time.Time
	MessageCount uint64
	ByteCount    uint64
	// DirectoryTime changes when a block is created, replaced or removed.
	DirectoryTime time.Time
}

// ListStreamStates returns the state of each of Barge's streams, by name.
func (s *Server) ListStreamStates() (map[string]StreamState, error) {
	info, err := s.server.JszAccount(&server.JSzOptions{Account: accounts.Barge, Streams: true})
	if err != nil {
		return nil, fmt.Errorf("list the streams: %w", err)
	}
	states := make(map[string]StreamState, len(info.Streams))
	for _, stream := range info.Streams {
		var directoryTime time.Time
		directory, err := os.Stat(filepath.Join(StreamsDirectory(s.directory), stream.Name, "msgs"))
		if err == nil { // a stream in memory has no directory
			directoryTime = directory.ModTime()
		}
		states[stream.Name] = StreamState{
			LastSequence: stream.State.LastSeq, LastTime: stream.State.LastTime,
			MessageCount: stream.State.Msgs, ByteCount: stream.State.Bytes, DirectoryTime: directoryTime,
		}
	}
	return states, nil
}
