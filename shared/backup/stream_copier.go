package backup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/internal/natsserver/filestore"
	"github.com/barge/barge/shared/natsutil"
	"github.com/barge/barge/shared/syncutil"
)

const (
	allSubjects = ">"
	// idleDelay is the time without a message after which the leader is asked whether the awaited ones were removed.
	idleDelay = 5 * time.Millisecond
)

// streamCopier copies the messages of one stream, and continues with new ones as they are stored.
type streamCopier struct {
	client  *natsutil.Client
	stream  jetstream.Stream
	initial *jetstream.StreamInfo
	chunks  *chunkWriter
	copied  syncutil.Signal

	mu sync.Mutex
	// position is the sequence up to which each message has been copied, or is known to be removed.
	position     uint64
	messageCount uint64
	removed      removals
	window       *window               // nil until the first attempt at a cut
	cut          *jetstream.StreamInfo // read just after the cut
	cutSequence  uint64
}

// window lists the messages that were copied since an attempt at a cut began, without their content.
type window struct {
	start    uint64 // the position when the attempt began
	messages []filestore.StoredMessage
}

func newStreamCopier(client *natsutil.Client, stream jetstream.Stream, archive *archiveWriter) *streamCopier {
	info := stream.CachedInfo()
	return &streamCopier{
		client: client, stream: client.WrapStream(stream), initial: info, copied: syncutil.NewSignal(),
		chunks: archive.newChunkWriter(info.Config.Name), removed: removals{},
	}
}

func (c *streamCopier) getName() string { return c.initial.Config.Name }

func (c *streamCopier) readInfo(ctx context.Context) (*jetstream.StreamInfo, error) {
	return c.client.StreamInfo(ctx, c.stream)
}

// follow copies messages until ctx ends, which is not an error.
func (c *streamCopier) follow(ctx context.Context) error {
	var writeErr error
	streamRange := natsutil.StreamRange{Filter: allSubjects}
	err := c.client.Follow(ctx, c.stream, streamRange, func(_ uint64, msg *nats.Msg) (bool, error) {
		writeErr = c.copyMessage(msg)
		return true, writeErr
	})
	if writeErr == nil && ctx.Err() != nil {
		return nil //nolint:nilerr // only the end of ctx stops an infinite range without a failure
	}
	return fmt.Errorf("copy %s: %w", c.getName(), err)
}

func (c *streamCopier) copyMessage(msg *nats.Msg) error {
	metadata, err := msg.Metadata()
	if err != nil {
		return err
	}
	message := filestore.StoredMessage{Sequence: metadata.Sequence.Stream, Time: metadata.Timestamp, Subject: msg.Subject}
	defer c.copied.Notify()
	c.mu.Lock()
	defer c.mu.Unlock()
	if message.Sequence <= c.position { // it was removed while in transit
		return nil
	}
	c.position = message.Sequence
	c.messageCount++
	if c.window == nil {
		c.recordReplacement(message)
	} else {
		c.window.messages = append(c.window.messages, message)
	}
	message.Header = encodeHeader(msg.Header)
	message.Data = msg.Data
	return c.chunks.writeMessage(message)
}

func encodeHeader(header nats.Header) []byte {
	if len(header) == 0 {
		return nil
	}
	encoded := []byte("NATS/1.0\r\n")
	for _, name := range slices.Sorted(maps.Keys(header)) {
		for _, value := range header[name] {
			encoded = fmt.Appendf(encoded, "%s: %s\r\n", name, value)
		}
	}
	return append(encoded, "\r\n"...)
}

// recordReplacement removes the earlier revisions of a key that was written during the backup. c.mu must be held.
func (c *streamCopier) recordReplacement(message filestore.StoredMessage) {
	if c.initial.Config.MaxMsgsPerSubject == 1 && message.Sequence > c.initial.State.LastSeq {
		c.removed.add(message.Subject, message.Sequence)
	}
}

// findFirstMessage returns the sequence of the stream's first message from start on that matches filter. If there is
// none, it returns the sequence after end. end must have been stored before the call.
func (c *streamCopier) findFirstMessage(ctx context.Context, filter string, start, end uint64) (uint64, error) {
	msg, err := c.stream.GetMsg(ctx, start, jetstream.WithGetMsgSubject(filter))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return end + 1, nil
	} else if err != nil {
		return 0, err
	}
	return min(msg.Sequence, end+1), nil
}

func (c *streamCopier) getPosition() uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.position
}

// waitForSequence returns once the position has reached sequence, which must have been stored.
func (c *streamCopier) waitForSequence(ctx context.Context, sequence uint64) error {
	for delay := idleDelay; ; {
		position := c.getPosition()
		if position >= sequence {
			return nil
		}
		select {
		case <-c.copied:
			continue
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(delay):
		}
		next, err := c.findFirstMessage(ctx, allSubjects, position+1, sequence)
		if err != nil {
			return err
		}
		c.mu.Lock()
		c.position = max(c.position, next-1)
		c.mu.Unlock()
		delay = min(2*delay, time.Second)
	}
}

// recordPurges removes the copied messages that match one of filters and that the stream no longer holds.
func (c *streamCopier) recordPurges(ctx context.Context, filters []string) error {
	for _, filter := range filters {
		firstSequence, err := c.findFirstMessage(ctx, filter, 1, c.getPosition())
		if err != nil {
			return err
		}
		c.mu.Lock()
		c.removed.add(filter, firstSequence)
		c.mu.Unlock()
	}
	return nil
}

// openWindow begins an attempt at a cut, which will include every message copied so far.
func (c *streamCopier) openWindow() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closeWindow(c.position)
	c.window = &window{start: c.position}
}

// closeWindow records the replacements by the window's messages up to lastSequence. c.mu must be held.
func (c *streamCopier) closeWindow(lastSequence uint64) {
	if c.window == nil {
		return
	}
	for _, message := range c.window.messages {
		if message.Sequence <= lastSequence {
			c.recordReplacement(message)
		}
	}
}

// cutAt sets c.cutSequence to the last sequence at instant. The window must have been opened before instant, and info
// read after it. cutAt returns false if a message that may have been in the stream at instant was removed before it
// was copied.
func (c *streamCopier) cutAt(instant time.Time, info *jetstream.StreamInfo) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cut = info
	c.cutSequence = c.window.start
	for _, message := range c.window.messages {
		if c.cutSequence >= info.State.LastSeq || message.Sequence != c.cutSequence+1 {
			break
		}
		if message.Time.After(instant) {
			return true
		}
		c.cutSequence++
	}
	return c.cutSequence >= info.State.LastSeq
}

// finish completes the stream's entries. follow must have returned. It fails if NATS counts more messages than it
// delivered, since a consumer silently skips one whose checksum is wrong.
func (c *streamCopier) finish() (Stream, error) {
	stream := Stream{Config: c.cut.Config, State: c.cut.State}
	stream.State.LastSeq = c.cutSequence
	maxLaterCount := c.cut.State.LastSeq - min(c.cutSequence, c.cut.State.LastSeq)
	if c.messageCount+maxLaterCount < c.cut.State.Msgs {
		return stream, fmt.Errorf("the store is damaged: %s has %d messages, but only %d are readable",
			c.getName(), c.cut.State.Msgs, c.messageCount)
	}
	c.closeWindow(c.cutSequence)
	return stream, c.chunks.close(c.removed)
}
