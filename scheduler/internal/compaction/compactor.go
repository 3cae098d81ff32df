// Package compaction erases removed messages from the block files of the
// embedded NATS server.
//
// NATS leaves a removed message in its block, and compacts a block only if less
// than half of it is live and it is not the stream's last. Its API has no
// request to compact. Secure delete rewrites a whole block for each message,
// and cannot reach a replaced KV revision or an acknowledged work-queue message.
// This package therefore calls the server's own unexported compaction, under
// the server's locks. It never writes a block file itself.
package compaction

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/barge/barge/internal/natsserver/accounts"
)

// tombstoneBytes is the size of the record that marks a sequence as removed.
const tombstoneBytes = 30

// blockSize changes whenever a message is added to a block or removed from it.
type blockSize struct{ fileBytes, liveBytes int64 }

// Compactor compacts the blocks of Barge's streams. It is not safe for concurrent use.
type Compactor struct {
	server     *server.Server
	checkSpace func(byteCount int64) error
	// cleanBlocks has, by path, the blocks that held only live messages and
	// tombstones in the last pass, so that they are not read again.
	cleanBlocks map[string]blockSize
}

// NewCompactor returns a Compactor for embedded. It rewrites a block only if
// checkSpace returns nil for the size of the new file.
func NewCompactor(embedded *server.Server, checkSpace func(byteCount int64) error) (*Compactor, error) {
	if server.VERSION != supportedVersion {
		return nil, fmt.Errorf("block compaction requires nats-server %s, but this program was built with %s",
			supportedVersion, server.VERSION)
	}
	return &Compactor{server: embedded, checkSpace: checkSpace}, nil
}

// CompactStreams rewrites every block that holds a removed message, and returns
// how many it rewrote. An error in one block does not stop the others.
func (c *Compactor) CompactStreams(ctx context.Context) (blockCount int, err error) {
	account, err := c.server.LookupAccount(accounts.Barge)
	if err != nil {
		return 0, fmt.Errorf("look up account %s: %w", accounts.Barge, err)
	}
	cleanBlocks := map[string]blockSize{}
	for _, stream := range listStreams(account) {
		streamStore := getStreamStore(stream)
		if streamStore == nil || streamStore.Type() != server.FileStorage {
			continue
		}
		count, storeErr := c.compactStore(ctx, newStore(streamStore), cleanBlocks)
		blockCount += count
		err = errors.Join(err, storeErr)
	}
	c.cleanBlocks = cleanBlocks
	return blockCount, err
}

// compactStore goes oldest block first. NATS writes no tombstone for a replaced
// KV revision, so recovery needs the newer revision for as long as it finds the older.
func (c *Compactor) compactStore(ctx context.Context, s *store, cleanBlocks map[string]blockSize) (int, error) {
	blockCount := 0
	lastErr := s.removeTemporaryFiles()
	for _, b := range s.listBlocks() {
		if ctx.Err() != nil {
			lastErr = ctx.Err()
			break
		}
		size, isClean, err := c.inspectBlock(b)
		if isClean {
			cleanBlocks[b.path] = size
			continue
		}
		if err == nil {
			err = c.checkSpace(size.liveBytes)
		}
		if err == nil {
			err = s.rewriteBlock(b)
		}
		if err != nil {
			lastErr = fmt.Errorf("compact %s: %w", b.path, err)
			continue
		}
		blockCount++
	}
	if blockCount > 0 {
		// NATS declines above a million subjects, and recovers from the blocks without index.db.
		_ = writeIndexFile(s.pointer)
	}
	return blockCount, lastErr
}

// inspectBlock reports whether b's file holds only live messages and tombstones.
func (c *Compactor) inspectBlock(b *block) (size blockSize, isClean bool, err error) {
	b.lock.Lock()
	defer b.lock.Unlock()
	if *b.isClosed {
		return size, true, nil
	}
	info, err := os.Stat(b.path)
	if err != nil {
		return size, false, err
	}
	size = blockSize{fileBytes: info.Size(), liveBytes: int64(*b.liveBytes)}
	otherBytes := size.fileBytes - size.liveBytes
	if otherBytes == 0 || c.cleanBlocks[b.path] == size {
		return size, true, nil
	}
	isClean = otherBytes%tombstoneBytes == 0 && otherBytes/tombstoneBytes == int64(len(listTombstones(b.pointer)))
	return size, isClean, nil
}

func (s *store) getPath(name string) string { return filepath.Join(s.config.StoreDir, "msgs", name) }

func (s *store) listBlocks() []*block {
	s.lock.RLock()
	defer s.lock.RUnlock()
	blocks := make([]*block, s.blocks.Len())
	for i := range blocks {
		blocks[i] = newBlock(s.blocks.Index(i))
	}
	return blocks
}

// removeTemporaryFiles removes the copies of blocks that a crash during a
// compaction left behind. NATS never does, and their messages may be deleted later.
func (s *store) removeTemporaryFiles() error {
	directory := os.DirFS(s.getPath("."))
	for _, pattern := range []string{"*.new", "*.blk.tmp"} {
		names, err := fs.Glob(directory, pattern)
		for _, name := range names {
			s.lock.Lock() // waits for a compaction that is writing the file
			err = errors.Join(err, os.RemoveAll(s.getPath(name)))
			s.lock.Unlock()
		}
		if err != nil {
			return err
		}
	}
	return nil
}
