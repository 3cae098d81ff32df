package rows

import (
	"math/bits"
	"math/rand/v2"

	"github.com/zeebo/xxh3"
)

const (
	shardBits = 6
	lineBits  = 36
	lineMask  = 1<<lineBits - 1
)

// idSet stores the line number of every id in about 22 bytes, independent of the id's length. It stores 98 bits of
// a randomly seeded hash, so the probability of a collision among five million ids is below 1e-16. Shards grow
// independently, so the whole table is never copied at once.
type idSet struct {
	seed   uint64
	shards [1 << shardBits]idShard
}

type idShard struct {
	slots     []idSlot
	usedCount int
}

type idSlot struct {
	hash        uint64
	hashAndLine uint64 // 0 in an empty slot, since line numbers start at 1
}

func newIDSet() *idSet { return &idSet{seed: rand.Uint64()} }

// add records id, or returns the line of its first occurrence if it is a duplicate.
func (s *idSet) add(id []byte, line int) (first int, isDuplicate bool) {
	hash := xxh3.Hash128Seed(id, s.seed)
	shard := &s.shards[hash.Lo%(1<<shardBits)]
	if shard.usedCount*8 >= len(shard.slots)*7 {
		shard.grow()
	}
	entry := idSlot{hash: hash.Hi, hashAndLine: hash.Lo&^lineMask | uint64(line)&lineMask}
	slot := shard.findSlot(entry)
	if slot.hashAndLine != 0 {
		return int(slot.hashAndLine & lineMask), true
	}
	*slot = entry
	shard.usedCount++
	return 0, false
}

// findSlot returns the slot that has the hash of entry, or else the empty slot in which to insert it.
func (s *idShard) findSlot(entry idSlot) *idSlot {
	index, _ := bits.Mul64(entry.hash, uint64(len(s.slots)))
	for {
		slot := &s.slots[index]
		if slot.hashAndLine == 0 || slot.hash == entry.hash && (slot.hashAndLine^entry.hashAndLine)>>lineBits == 0 {
			return slot
		}
		index++
		if index == uint64(len(s.slots)) {
			index = 0
		}
	}
}

func (s *idShard) grow() {
	old := s.slots
	s.slots = make([]idSlot, len(old)*3/2+8)
	for _, entry := range old {
		if entry.hashAndLine != 0 {
			*s.findSlot(entry) = entry
		}
	}
}
