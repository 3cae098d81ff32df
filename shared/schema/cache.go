package schema

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"
)

const (
	cacheSize     = 64
	maxCacheBytes = 32 << 20
)

// cacheEntry is one schema document.
type cacheEntry struct {
	// compile compiles the document at its first call, and returns that result ever after.
	compile   func() (*Schema, error)
	sizeBytes atomic.Int64 // 0 until it is compiled
}

// Cache holds the most recently used compiled schemas, since the rows of a batch
// usually share one. The zero value is ready, and is safe for concurrent use.
type Cache struct {
	initOnce sync.Once
	entries  *lru.Cache[string, *cacheEntry] // by schema document
}

// ForRequest returns the compiled schema that requestBody specifies for its output.
func (c *Cache) ForRequest(endpointPath string, requestBody []byte) (*Schema, error) {
	document := findDocument(endpointPath, requestBody)
	if document == "" {
		return nil, errors.New("the request has no schema to check the output against")
	}
	c.initOnce.Do(func() {
		c.entries, _ = lru.New[string, *cacheEntry](cacheSize) // fails only if the size is not positive
	})
	entry, isCached := c.entries.Get(document)
	if !isCached {
		entry = c.addEntry(document)
	}
	return entry.compile()
}

// addEntry leaves compilation outside the cache's lock, so that one schema never blocks another.
func (c *Cache) addEntry(document string) *cacheEntry {
	entry := &cacheEntry{}
	entry.compile = sync.OnceValues(func() (*Schema, error) {
		compiled, err := Compile([]byte(document))
		entry.sizeBytes.Store(int64(len(document)))
		if err == nil {
			entry.sizeBytes.Add(int64(compiled.sizeBytes))
		}
		c.evictAboveLimit()
		return compiled, err
	})
	if previous, exists, _ := c.entries.PeekOrAdd(document, entry); exists {
		return previous
	}
	return entry
}

// evictAboveLimit keeps the newest entry, and as many others as fit in maxCacheBytes.
func (c *Cache) evictAboveLimit() {
	entries := c.entries.Values()
	var totalBytes int64
	for index, entry := range slices.Backward(entries) {
		totalBytes += entry.sizeBytes.Load()
		if totalBytes > maxCacheBytes && index < len(entries)-1 {
			c.entries.RemoveOldest()
		}
	}
}
