package store

import (
	"iter"

	"github.com/tidwall/btree/v2"
)

// packedIndex holds packed values in the order of their ids. It is not safe for concurrent writes.
type packedIndex[T any] struct {
	code    func(*codec, *T) // it starts with codeText of the id
	symbols *symbolTable
	entries btree.Map[string, string] // each key is a substring of its value
}

func (x *packedIndex[T]) pack(value *T) string {
	packer := codec{symbols: x.symbols, output: make([]byte, 0, 256)}
	x.code(&packer, value)
	return string(packer.output)
}

// unpack returns nil for "", which is what entries has for a missing id.
func (x *packedIndex[T]) unpack(packed string) *T {
	if packed == "" {
		return nil
	}
	value := new(T)
	x.code(&codec{symbols: x.symbols, isUnpacking: true, input: packed}, value)
	return value
}

// get returns a copy of the value of id, or nil.
func (x *packedIndex[T]) get(id string) *T { return x.unpack(x.entries.Get(id)) }

// put returns the value that packed replaces, or nil.
func (x *packedIndex[T]) put(packed string) *T {
	id := unpackID(packed)
	previous := x.remove(id) // Set would retain the old key, and with it the old value
	x.entries.Set(id, packed)
	return previous
}

// pushBack is a faster put for an id that follows all others. It returns the value that it has added.
func (x *packedIndex[T]) pushBack(packed string) *T {
	x.entries.PushBack(unpackID(packed), packed)
	return x.unpack(packed)
}

func unpackID(packed string) (id string) {
	unpacker := codec{isUnpacking: true, input: packed}
	unpacker.codeText(&id)
	return id
}

// remove returns the value that id had, or nil.
func (x *packedIndex[T]) remove(id string) *T {
	packed, _ := x.entries.Delete(id)
	return x.unpack(packed)
}

// appendPage appends up to scanPageSize values that follow afterID, and returns the id of the last.
func (x *packedIndex[T]) appendPage(page []*T, order Order, afterID string) (_ []*T, lastID string) {
	var entries iter.Seq2[string, string]
	switch {
	case order == OldestFirst:
		entries = x.entries.Ascend(afterID)
	case afterID == "":
		entries = x.entries.Backward()
	default:
		entries = x.entries.Descend(afterID)
	}
	for id, packed := range entries {
		if id == afterID {
			continue
		}
		page = append(page, x.unpack(packed))
		lastID = id
		if len(page) == scanPageSize {
			break
		}
	}
	return page, lastID
}
