package store

import (
	"slices"

	"github.com/zeebo/xxh3"
)

// LabelHashes holds a 4-byte hash of a batch's key name and of each of its
// metadata pairs. It lets a filtered list skip a batch without reading its
// record. Hashes can collide, so a match must be confirmed against the record.
type LabelHashes []uint32

// HashLabels hashes keyName, unless it is empty, and each pair of metadata.
// The hashes are the same in every process, because the checkpoint stores them.
func HashLabels(keyName string, metadata map[string]string) LabelHashes {
	var hashes LabelHashes
	if keyName != "" {
		hashes = append(hashes, uint32(xxh3.HashString(keyName)))
	}
	for name, value := range metadata {
		hashes = append(hashes, uint32(xxh3.HashStringSeed(value, xxh3.HashString(name))))
	}
	return hashes
}

// ContainsAll reports whether h contains every hash of required.
func (h LabelHashes) ContainsAll(required LabelHashes) bool {
	for _, hash := range required {
		if !slices.Contains(h, hash) {
			return false
		}
	}
	return true
}
