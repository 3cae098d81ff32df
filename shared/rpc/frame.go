// Package rpc lets one service call another over NATS, with a request body and
// a reply of any size.
//
// A call is one message if its body fits in one chunk. Otherwise the handler pulls
// each further chunk, at most one ahead of what it has read, so a slow handler
// slows the sender. While it runs, the handler sends heartbeats to the caller.
package rpc

import (
	"encoding/binary"
	"errors"
	"time"
)

const (
	chunkSize = 512 << 10

	heartbeatInterval = 2 * time.Second
	// heartbeatTimeout is how long a caller waits for any frame from the handler.
	heartbeatTimeout = 5 * heartbeatInterval
	// chunkTimeout is long, because a sender may be as slow as its own HTTP client.
	chunkTimeout = 5 * time.Minute
	// noResponderTimeout is how long a call is retried while its service restarts or fails over.
	noResponderTimeout    = 15 * time.Second
	noResponderRetryDelay = 50 * time.Millisecond
	// shutdownTimeout is how long Server.Close waits for handlers before it cancels them.
	shutdownTimeout = 5 * time.Second

	// frameHeaderSize covers a caller's frame kind and the length of its request.
	frameHeaderSize = 1 + 4
)

// EstimateMemory returns the memory that a call takes for a body of bodyBytes, which is negative if it is unknown.
func EstimateMemory(bodyBytes int) int64 {
	const chunkCount = 3 // one that the caller fills, one in transit, and one that the handler reads
	if bodyBytes < 0 {
		return chunkCount * chunkSize
	}
	return chunkCount * int64(min(bodyBytes, chunkSize))
}

// frameKind is a message's first byte.
type frameKind byte

const (
	// From the caller, followed by a request and a chunk.
	kindLast  frameKind = 'L'
	kindMore  frameKind = 'M'
	kindAbort frameKind = 'X'

	// From the handler.
	kindHeartbeat    frameKind = 'a'
	kindPull         frameKind = 'p'
	kindPartialReply frameKind = 'r' // more of the reply follows
	kindReply        frameKind = 'd'
	kindError        frameKind = 'e'
)

var errMalformedFrame = errors.New("malformed RPC frame")

func appendFrame(destination []byte, kind frameKind, request, chunk []byte) []byte {
	destination = binary.BigEndian.AppendUint32(append(destination, byte(kind)), uint32(len(request)))
	return append(append(destination, request...), chunk...)
}

func parseFrame(data []byte) (kind frameKind, request, chunk []byte, err error) {
	if len(data) < frameHeaderSize {
		return 0, nil, nil, errMalformedFrame
	}
	requestSize := binary.BigEndian.Uint32(data[1:])
	payload := data[frameHeaderSize:]
	if int64(requestSize) > int64(len(payload)) {
		return 0, nil, nil, errMalformedFrame
	}
	return frameKind(data[0]), payload[:requestSize], payload[requestSize:], nil
}
