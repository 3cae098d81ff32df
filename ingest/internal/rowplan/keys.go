// Package rowplan orders a batch's rows for a model server's prefix cache: rows
// whose prompts share a prefix are sent together, and the others keep their order.
//
// Each prompt is reduced to a key, which has one 32-bit hash for each block of its
// text, chained to the hash of the preceding block. Two rows share as many blocks
// as their keys have equal leading hashes. Only the keys are held in memory.
package rowplan

import (
	"github.com/zeebo/xxh3"

	"github.com/barge/barge/shared/promptcache"
)

const (
	// minSharedBytes is the shortest shared prefix for which a row is moved.
	minSharedBytes = 512
	// minSubgroupBytes is the additional shared prefix that forms a subgroup within a group.
	minSubgroupBytes = 256

	minBlockBytes = 128
	// maxHashes bounds all keys to 32 MiB. The block size grows with the input to stay below it.
	maxHashes = 8 << 20
)

// Keys holds the key of each row of one batch.
type Keys struct {
	blockBytes int
	hashes     []uint32
	endOffsets []uint32 // in hashes, by row
	prompt     []byte   // a reusable buffer
	totalBytes int64    // of all bodies
}

// NewKeys returns empty Keys, sized for an input of rowCount rows and inputBytes bytes.
func NewKeys(rowCount int, inputBytes int64) *Keys {
	return &Keys{blockBytes: max(minBlockBytes, int(inputBytes/maxHashes)+1), endOffsets: make([]uint32, 0, rowCount)}
}

// Add computes the key of the next row from its request body.
func (k *Keys) Add(body []byte) {
	k.totalBytes += int64(len(body))
	if len(body) >= minSharedBytes {
		k.prompt = promptcache.AppendPrompt(k.prompt[:0], body)
		var hash uint64
		for remaining := k.prompt; len(remaining) >= k.blockBytes; remaining = remaining[k.blockBytes:] {
			hash = xxh3.HashSeed(remaining[:k.blockBytes], hash)
			k.hashes = append(k.hashes, uint32(hash))
		}
	}
	k.endOffsets = append(k.endOffsets, uint32(len(k.hashes)))
}

// getKey returns the hashes of row, which counts from 1.
func (k *Keys) getKey(row int32) []uint32 {
	if row == 1 {
		return k.hashes[:k.endOffsets[0]]
	}
	return k.hashes[k.endOffsets[row-2]:k.endOffsets[row-1]]
}

// countSharedBlocks returns the length of the common prefix of rows a and b, in blocks.
func (k *Keys) countSharedBlocks(a, b int32) int {
	keyA := k.getKey(a)
	keyB := k.getKey(b)
	n := 0
	for n < len(keyA) && n < len(keyB) && keyA[n] == keyB[n] {
		n++
	}
	return n
}

func (k *Keys) countBlocks(bytes int) int { return (bytes + k.blockBytes - 1) / k.blockBytes }
