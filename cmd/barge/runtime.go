package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	heapHeadroom = 96 << 20
	minGCPercent = 35
)

// limitHeapGrowth lowers the GC percent as the live heap grows, so that the heap grows by about heapHeadroom between
// collections. Under load most of the heap is JetStream's cached blocks, which contain no pointers and are therefore
// cheap to scan. Unlike a memory limit, this cannot cause thrashing in a server that needs more memory.
func limitHeapGrowth() {
	if os.Getenv("GOGC") != "" {
		return
	}
	liveHeap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(liveHeap)
	debug.SetGCPercent(int(min(max(100*heapHeadroom/(liveHeap[0].Value.Uint64()+1), minGCPercent), 100)))
	runtime.AddCleanup(new([64]byte), func(struct{}) { limitHeapGrowth() }, struct{}{}) // after the next collection
}

// addProcsForFsync raises GOMAXPROCS by the number of processors that the embedded server's fsync calls occupy. The
// runtime reclaims a processor from a system call only after about the duration of a fast fsync, so on a small machine
// two concurrent ones would block all other goroutines.
func addProcsForFsync() {
	const concurrentFsyncCount = 2
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + concurrentFsyncCount)
	}
}
