package gpumodel

import "github.com/hashicorp/golang-lru/v2/simplelru"

// prefixCache holds processed prompts. A request is acquired when it starts to run, and released when it ends.
type prefixCache interface {
	acquire(*Request)
	countCachedBlocks(*Request) int
	store(*Request)
	release(*Request)
}

func newPrefixCache(parameters Parameters) prefixCache {
	if parameters.HasSlotCache {
		return make(slotCache, parameters.MaxSequences)
	}
	blocks, _ := simplelru.NewLRU[uint64, struct{}](max(parameters.CacheTokens/BlockTokens, 1), nil) // the size is valid
	return sharedCache{blocks: blocks}
}

// sharedCache is a cache of blocks that all requests use.
type sharedCache struct {
	blocks *simplelru.LRU[uint64, struct{}]
}

func (sharedCache) acquire(*Request) {}
func (sharedCache) release(*Request) {}

func (c sharedCache) countCachedBlocks(request *Request) (count int) {
	for count < len(request.Blocks) && c.blocks.Contains(request.Blocks[count]) {
		count++
	}
	return count
}

func (c sharedCache) store(request *Request) {
	for _, block := range request.Blocks {
		c.blocks.Add(block, struct{}{})
	}
}

// slotCache holds the last prompt of each slot.
type slotCache []struct {
	blocks []uint64
	isBusy bool
}

// acquire assigns the idle slot that shares the most blocks with request, preferring an unused one in a tie.
func (c slotCache) acquire(request *Request) {
	bestCount := -1
	for index, slot := range c {
		count := countSharedBlocks(slot.blocks, request.Blocks)
		if !slot.isBusy && (count > bestCount || count == bestCount && slot.blocks == nil) {
			bestCount = count
			request.slotIndex = index
		}
	}
	c[request.slotIndex].isBusy = true
}

func (c slotCache) countCachedBlocks(request *Request) int {
	return countSharedBlocks(c[request.slotIndex].blocks, request.Blocks)
}

func (c slotCache) store(request *Request)   { c[request.slotIndex].blocks = request.Blocks }
func (c slotCache) release(request *Request) { c[request.slotIndex].isBusy = false }

func countSharedBlocks(a, b []uint64) (count int) {
	for count < min(len(a), len(b)) && a[count] == b[count] {
		count++
	}
	return count
}
