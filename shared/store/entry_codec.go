package store

import (
	"slices"
	"strings"
	"time"

	"github.com/barge/barge/shared/batch"
)

// BatchEntry is the summary of a batch that the Catalog stores.
type BatchEntry struct {
	ID, Workspace, Endpoint   string
	Status                    batch.Status
	Deleted                   bool
	HasNoIdempotencyKey       bool
	IsTemplate                bool
	Revision                  uint64
	TemplateID, RetryOf       string
	Fingerprint               string
	LinesID, InputFileID      string
	LinesBytes                int64
	OutputFileID, ErrorFileID string
	EndedAt                   time.Time
	Spend                     []batch.Spend
	LabelHashes               LabelHashes
	SearchPrefix              string // the first maxSearchPrefixBytes of buildSearchText
}

func newBatchEntry(r *batch.Record) *BatchEntry {
	return &BatchEntry{
		ID:                  r.ID,
		Workspace:           r.Workspace,
		Endpoint:            r.Endpoint,
		Status:              r.Status,
		Deleted:             r.Deleted,
		HasNoIdempotencyKey: r.HasNoIdempotencyKey,
		IsTemplate:          r.Schedule != nil,
		Revision:            r.Revision,
		TemplateID:          r.TemplateID,
		RetryOf:             r.RetryOf,
		Fingerprint:         r.Fingerprint,
		LinesID:             r.Lines.ID,
		LinesBytes:          r.Lines.Bytes,
		InputFileID:         r.InputFileID,
		OutputFileID:        r.OutputFileID,
		ErrorFileID:         r.ErrorFileID,
		EndedAt:             r.EndedAt,
		Spend:               slices.Clone(r.Spend), // the codec writes to it, and r is shared
		LabelHashes:         HashLabels(r.Key, r.Metadata),
		SearchPrefix:        buildSearchPrefix(r),
	}
}

func codeBatchEntry(c *codec, entry *BatchEntry) {
	c.codeText(&entry.ID)
	c.codeSymbol(&entry.Workspace)
	c.codeSymbol(&entry.Endpoint)
	c.codeSymbol(&entry.Status)
	c.codeBool(&entry.Deleted)
	c.codeBool(&entry.HasNoIdempotencyKey)
	c.codeBool(&entry.IsTemplate)
	c.codeNumber(&entry.Revision)
	c.codeID(&entry.TemplateID)
	c.codeID(&entry.RetryOf)
	c.codeText(&entry.Fingerprint)
	c.codeID(&entry.LinesID)
	c.codeNumber(&entry.LinesBytes)
	c.codeID(&entry.InputFileID)
	c.codeID(&entry.OutputFileID)
	c.codeID(&entry.ErrorFileID)
	c.codeTime(&entry.EndedAt)
	c.codeLength(&entry.Spend)
	for i := range entry.Spend {
		codeSpend(c, &entry.Spend[i])
	}
	c.codeText(&entry.SearchPrefix)
	c.codeLength(&entry.LabelHashes)
	for i := range entry.LabelHashes {
		c.codeNumber(&entry.LabelHashes[i])
	}
}

func codeSpend(c *codec, spend *batch.Spend) {
	c.codeSymbol(&spend.Day)
	c.codeSymbol(&spend.Model)
	c.codeNumber(&spend.Rows)
	c.codeNumber(&spend.Cost)
	c.codeNumber(&spend.Usage.Input)
	c.codeNumber(&spend.Usage.Cached)
	c.codeNumber(&spend.Usage.Output)
	c.codeNumber(&spend.Usage.Reasoning)
	c.codeNumber(&spend.Usage.CacheWrite)
	c.codeNumber(&spend.Usage.CacheWrite1h)
}

// codeFile omits Summary and the LineIndex of Content.
func codeFile(c *codec, file *batch.File) {
	c.codeText(&file.ID)
	c.codeSymbol(&file.Workspace)
	c.codeSymbol(&file.Purpose)
	c.codeID(&file.BatchID)
	nameSuffix, startsWithBatchID := strings.CutPrefix(file.Name, file.BatchID)
	c.codeBool(&startsWithBatchID)
	c.codeText(&nameSuffix)
	file.Name = nameSuffix
	if startsWithBatchID {
		file.Name = file.BatchID + nameSuffix
	}
	c.codeID(&file.Content.ID)
	c.codeNumber(&file.Content.Bytes)
	c.codeText(&file.Fingerprint)
	c.codeTime(&file.CreatedAt)
	c.codeTime(&file.ExpiresAt)
}
