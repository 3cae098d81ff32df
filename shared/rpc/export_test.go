package rpc

// The protocol's limits, for the tests in package rpc_test.
const (
	ChunkSize          = chunkSize
	ChunkTimeout       = chunkTimeout
	HeartbeatTimeout   = heartbeatTimeout
	NoResponderTimeout = noResponderTimeout
	ShutdownTimeout    = shutdownTimeout
)
