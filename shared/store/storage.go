package store

import (
	"time"

	"github.com/barge/barge/shared/batch"
)

// WorkspaceUsage is what a workspace holds at one moment.
type WorkspaceUsage struct {
	// StoredBytes is the uncompressed size of its files, rows and results. Content that is shared counts once.
	StoredBytes int64
	// ActiveBatchCount counts its unended batches, without templates.
	ActiveBatchCount int
}

// Claim is a part of a workspace's limits that is taken by an upload, or by a record that is being stored.
type Claim struct {
	Bytes     int64     `json:"bytes,omitzero"`
	IsBatch   bool      `json:"batch,omitzero"`
	IsUpload  bool      `json:"upload,omitzero"`
	ExpiresAt time.Time `json:"expires_at"`
}

// Claims is the stored record of one workspace's claims.
type Claims struct {
	ByID map[string]Claim `json:"claims"`
}

// GetWorkspaceUsage returns the usage of workspace, in constant time.
func (c *Catalog) GetWorkspaceUsage(workspace string) WorkspaceUsage {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.usageByWorkspace[workspace]
}

// GetPendingBytes returns by how much the disk use of JetStream would grow if every unended batch wrote its files.
func (c *Catalog) GetPendingBytes() int64 {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if c.bus.Embedded { // the result index is on JetStream's disk
		return c.outputBytes - c.indexBytes
	}
	return c.outputBytes
}

func (c *Catalog) addUsage(workspace string, byteCount int64, batchCount int) {
	usage := c.usageByWorkspace[workspace]
	usage.StoredBytes += byteCount
	usage.ActiveBatchCount += batchCount
	c.usageByWorkspace[workspace] = usage
}

// countResults adds the results of the unended batch r, which may be nil, if sign is 1, or removes them if -1.
func (c *Catalog) countResults(r *batch.Record, sign int64) {
	if r == nil {
		return
	}
	c.addUsage(r.Workspace, sign*r.Storage.LineBytes, 0)
	c.outputBytes += sign * r.EstimateOutputBytes()
	c.indexBytes += sign * r.Storage.IndexBytes
}
