package compaction

import (
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats-server/v2/server/avl"
)

// supportedVersion is the release of nats-server whose server/filestore.go the
// declarations in this file match. The compiler cannot check them, so with any
// other release this package calls none of them. To upgrade, compare each
// signature and locking rule with the new source, then change this constant.
const supportedVersion = "2.15.4"

// messageID has the layout of server.msgId.
type messageID struct {
	_ uint64 // sequence
	_ int64  // timestamp
}

//go:linkname listStreams github.com/nats-io/nats-server/v2/server.(*Account).streams
func listStreams(account *server.Account) []unsafe.Pointer

//go:linkname getStreamStore github.com/nats-io/nats-server/v2/server.(*stream).Store
func getStreamStore(stream unsafe.Pointer) server.StreamStore

// writeIndexFile writes index.db. The caller must hold no lock.
//
//go:linkname writeIndexFile github.com/nats-io/nats-server/v2/server.(*fileStore).writeFullState
func writeIndexFile(store unsafe.Pointer) error

// startNewBlock requires the store's lock, and no block's.
//
//go:linkname startNewBlock github.com/nats-io/nats-server/v2/server.(*fileStore).newMsgBlockForWrite
func startNewBlock(store unsafe.Pointer) (unsafe.Pointer, error)

// writeTombstone requires the store's lock, and no block's.
//
//go:linkname writeTombstone github.com/nats-io/nats-server/v2/server.(*fileStore).writeTombstone
func writeTombstone(store unsafe.Pointer, sequence uint64, timestamp int64) error

// removeEmptyBlock requires the store's lock and the block's.
//
//go:linkname removeEmptyBlock github.com/nats-io/nats-server/v2/server.(*fileStore).removeMsgBlock
func removeEmptyBlock(store, block unsafe.Pointer) error

// compactBlock writes the block's live messages to a synced temporary file, and
// renames that over the block. It requires the store's lock and the block's.
//
//go:linkname compactBlock github.com/nats-io/nats-server/v2/server.(*msgBlock).compact
func compactBlock(block unsafe.Pointer) error

// listTombstones reads the block's file. It requires the block's lock.
//
//go:linkname listTombstones github.com/nats-io/nats-server/v2/server.(*msgBlock).tombsLocked
func listTombstones(block unsafe.Pointer) []messageID

// store points to the fields of a server.fileStore.
type store struct {
	pointer   unsafe.Pointer
	config    *server.FileStoreConfig
	indexLock *sync.Mutex // serializes writes of index.db; taken before lock
	lock      *sync.RWMutex
	isClosed  *atomic.Bool

	// lock guards these.
	blocks, lastBlock reflect.Value
	state             *server.StreamState
	isClosing         *bool
	writeError        *error
	snapshotCount     *int
	changeCount       *int // since index.db was written
}

func newStore(streamStore server.StreamStore) *store {
	value := reflect.ValueOf(streamStore)
	return &store{
		pointer:       value.UnsafePointer(),
		config:        getField[server.FileStoreConfig](value, "fcfg"),
		indexLock:     getField[sync.Mutex](value, "wfsmu"),
		lock:          getField[sync.RWMutex](value, "mu"),
		isClosed:      getField[atomic.Bool](value, "closed"),
		blocks:        value.Elem().FieldByName("blks"),
		lastBlock:     value.Elem().FieldByName("lmb"),
		state:         getField[server.StreamState](value, "state"),
		isClosing:     getField[bool](value, "closing"),
		writeError:    getField[error](value, "werr"),
		snapshotCount: getField[int](value, "sips"),
		changeCount:   getField[int](value, "dirty"),
	}
}

// block points to the fields of a server.msgBlock.
type block struct {
	pointer      unsafe.Pointer
	path         string
	lock         *sync.RWMutex
	lastSequence *uint64 // accessed atomically

	// lock guards these.
	isClosed         *bool
	liveCount        *uint64
	liveBytes        *uint64
	removedSequences *avl.SequenceSet
	lastChecksum     *[8]byte // read from the file again if it is zero
}

// newBlock requires the store's lock, under which NATS clears the path of a block that it removes.
func newBlock(value reflect.Value) *block {
	return &block{
		pointer:          value.UnsafePointer(),
		path:             *getField[string](value, "mfn"),
		lock:             getField[sync.RWMutex](value, "mu"),
		lastSequence:     getField[uint64](value.Elem().FieldByName("last").Addr(), "seq"),
		isClosed:         getField[bool](value, "closed"),
		liveCount:        getField[uint64](value, "msgs"),
		liveBytes:        getField[uint64](value, "bytes"),
		removedSequences: getField[avl.SequenceSet](value, "dmap"),
		lastChecksum:     getField[[8]byte](value, "lchk"),
	}
}

// getField returns the address of a field of the struct that pointer points to.
// It panics if there is no such field of type T, which supportedVersion rules out.
func getField[T any](pointer reflect.Value, name string) *T {
	field := pointer.Elem().FieldByName(name)
	expected := reflect.TypeFor[T]()
	if !field.IsValid() || field.Type() != expected {
		panic(fmt.Sprintf("%s has no field %s of type %s", pointer.Type(), name, expected))
	}
	return (*T)(field.Addr().UnsafePointer())
}
