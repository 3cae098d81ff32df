// Package native holds the records of work that goes through providers' batch
// APIs. The executor writes them; the producer and the notifier read them.
package native

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/store"
)

// State is the state of a part. Each is persisted before the call that it names.
type State string

// The states. A part is created as Live, or passes through the other states in order.
const (
	Uploading State = "uploading" // the provider may have its file, but has no batch
	Creating  State = "creating"  // the provider may have its batch
	Running   State = "running"   // the provider has its batch
	Closed    State = "closed"    // its results are stored, and its other rows are requeued
	Live      State = "live"      // its rows are permanently transferred to proxy mode
)

// Purpose is why a part was made, after a provider had rejected an earlier one. It is empty for other parts.
type Purpose string

// The purposes.
const (
	Control Purpose = "control" // it has only the control row
	Retrial Purpose = "retrial" // it has only rows that the rejection pointed to
)

// Part is a set of rows of one batch that run on one model, as one batch at a
// provider or in proxy mode. No row is in two parts that are not Closed.
type Part struct {
	// ID identifies the part in its file, batch and rows at the provider.
	ID      string `json:"id"`
	Batch   string `json:"batch"`
	Number  int    `json:"number"`  // from 0, without gaps
	Version int    `json:"version"` // incremented by each Replace
	State   State  `json:"state"`

	Model       string        `json:"model"`
	Rows        Rows          `json:"rows,omitzero"` // nil once Closed
	RowCount    int           `json:"count"`
	CreatedAt   time.Time     `json:"made_at"`
	RetryStates batch.BlobRef `json:"setbacks,omitzero"` // of a Closed part's unfinished rows, or a Live part's rows

	Purpose Purpose `json:"purpose,omitzero"`
	// HasControlRow means that a minimal request follows Rows at the provider, to show whether the model works.
	HasControlRow bool `json:"has_control_row,omitzero"`
	// HasCacheHints means that Barge added members for the prompt cache to some of its rows.
	HasCacheHints bool `json:"has_cache_hints,omitzero"`

	Upstream      string      `json:"upstream,omitzero"`
	UpstreamModel string      `json:"upstream_model,omitzero"`
	RouteHash     string      `json:"route_hash,omitzero"` // for a row that requests UpstreamModel
	Account       string      `json:"account,omitzero"`    // a digest of the base URL and API key
	Price         *Price      `json:"price,omitzero"`      // after price_factor
	Tokens        int64       `json:"tokens,omitzero"`     // estimated input tokens
	Reserved      batch.Money `json:"reserved,omitzero"`
	// ResultSequence is that of RESULTS when a part with Reserved was closed.
	ResultSequence uint64 `json:"result_sequence,omitzero"`

	ListCursor     ListCursor `json:"after,omitzero"`   // the provider's newest batch before the create
	CreateDeadline time.Time  `json:"sent_by,omitzero"` // no create request is sent after it

	ProviderID      string   `json:"provider_id,omitzero"`
	Status          string   `json:"status,omitzero"` // the provider's
	InputFile       string   `json:"input_file,omitzero"`
	ResultFiles     []string `json:"result_files,omitzero"`
	CancelRequested bool     `json:"recalled,omitzero"` // Barge requested the cancel
	CleanedUp       bool     `json:"tidied,omitzero"`   // its data at the provider is deleted
}

// ListCursor is a position in a provider's list of batches. CreatedAt is by the provider's clock.
type ListCursor struct {
	ID        string    `json:"id,omitzero"`
	CreatedAt time.Time `json:"at,omitzero"`
}

// Price is the persisted form of config.Price.
type Price struct {
	Input       float64 `json:"input"`
	CachedInput float64 `json:"cached_input"`
	Output      float64 `json:"output"`

	CacheWrite     float64 `json:"cache_write,omitzero"`
	CacheWrite1h   float64 `json:"cache_write_1h,omitzero"`
	FlexFactor     float64 `json:"flex_factor,omitzero"`
	PriorityFactor float64 `json:"priority_factor,omitzero"`
}

// IsOpen reports whether the provider may still return results for the part.
func (p *Part) IsOpen() bool { return p.State != Closed && p.State != Live }

// CountRequests returns the number of requests in the part's batch at the provider.
func (p *Part) CountRequests() int {
	if p.HasControlRow {
		return p.RowCount + 1
	}
	return p.RowCount
}

// RouteHashFor returns config.Route.Hash of the part's route at submission, for
// a row that requests rowModel.
func (p *Part) RouteHashFor(rowModel string) string {
	if p.RouteHash != "" || p.UpstreamModel == "" {
		return p.RouteHash
	}
	return config.Route{UpstreamModel: p.UpstreamModel}.Hash(rowModel)
}

func (p *Part) key() string { return p.Batch + "." + strconv.Itoa(p.Number) }

// ErrFenced means that another leader has written the part first.
var ErrFenced = errors.New("another executor has modified the part")

// PartTable stores parts in the STATE bucket.
type PartTable struct{ table store.Table[Part] }

// NewPartTable returns the PartTable of b.
func NewPartTable(b *bus.Bus) PartTable {
	return PartTable{table: store.NewTable[Part](b.State, "part")}
}

// ListByBatch returns the parts of a batch by Number. A batchID of "*" selects all batches.
func (t PartTable) ListByBatch(ctx context.Context, batchID string) ([]*Part, error) {
	parts, err := t.table.List(ctx, batchID+".*")
	slices.SortFunc(parts, func(a, b *Part) int { return cmp.Compare(a.Number, b.Number) })
	return parts, err
}

// Add stores a new part. Numbers have no gaps, so it returns ErrFenced unless the
// caller knows every other part of the batch.
func (t PartTable) Add(ctx context.Context, p *Part) error {
	err := t.table.Create(ctx, p.key(), p)
	if errors.Is(err, store.ErrExists) {
		return ErrFenced
	}
	return err
}

// Replace stores next with its Version incremented. It returns ErrFenced if the
// stored part has another ID or Version, or does not exist.
func (t PartTable) Replace(ctx context.Context, next Part) (*Part, error) {
	stored, err := t.table.Update(ctx, next.key(), func(p *Part) error {
		if p.ID != next.ID || p.Version != next.Version {
			return ErrFenced
		}
		*p = next
		p.Version++
		return nil
	})
	if errors.Is(err, store.ErrNotFound) {
		err = ErrFenced
	}
	return stored, err
}

// Delete removes a part of a batch that has ended.
func (t PartTable) Delete(ctx context.Context, p *Part) error { return t.table.Delete(ctx, p.key()) }

// maxShownBatches bounds the size of a batch's record.
const maxShownBatches = 100

// Summarize returns the value of Record.Native for a batch with the given native models and parts. recordedSequence
// is the ResultSequence of its totals.
func Summarize(models []string, parts []*Part, recordedSequence uint64) *batch.Native {
	summary := &batch.Native{Models: models}
	for _, p := range parts {
		if p.State == Live {
			if summary.ProxyRowCounts == nil {
				summary.ProxyRowCounts = map[string]int{}
			}
			summary.ProxyRowCounts[p.Model] += p.RowCount
		}
		if p.IsOpen() || p.ResultSequence > recordedSequence {
			summary.Reserved += p.Reserved
		}
		if p.IsOpen() || p.ProviderID != "" {
			summary.Batches = append(summary.Batches, batch.ProviderBatch{
				ID:        p.ProviderID,
				Upstream:  p.Upstream,
				Model:     p.Model,
				Status:    cmp.Or(p.Status, "submitting"),
				Rows:      p.RowCount,
				CreatedAt: p.CreatedAt.Unix(),
			})
		}
	}
	summary.Batches = summary.Batches[max(len(summary.Batches)-maxShownBatches, 0):]
	return summary
}
