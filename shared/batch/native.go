package batch

import (
	"slices"
)

// Native is a batch's state in providers' batch APIs. All but Models summarizes its
// parts, which package native stores.
type Native struct {
	// Models are those whose rows the producer does not publish. They are fixed when
	// the batch starts, so that no reload can give a row two owners.
	Models []string `json:"models"`
	// ProxyRowCounts counts the rows that were transferred to proxy mode, by the model to call.
	ProxyRowCounts map[string]int  `json:"live,omitzero"`
	Batches        []ProviderBatch `json:"batches,omitzero"`  // the latest
	Reserved       Money           `json:"reserved,omitzero"` // against a budget, for the rows at providers
	Waiting        *NativeWait     `json:"waiting,omitzero"`
	// Drained means that the batch has stopped, and every result that was paid for is stored.
	Drained bool `json:"drained,omitzero"`
}

// ProviderBatch is a part as users see it.
type ProviderBatch struct {
	ID        string `json:"id"` // the provider's; empty until it is known
	Upstream  string `json:"upstream"`
	Model     string `json:"model"`
	Status    string `json:"status"`
	Rows      int    `json:"rows"`
	CreatedAt int64  `json:"created_at"`
}

// NativeWait is why a batch's native rows are not progressing.
type NativeWait struct {
	Suspension
	Upstream string `json:"upstream,omitzero"`
}

// IsNative reports whether the rows that request model start in native mode.
func (r *Record) IsNative(model string) bool {
	return r.Native != nil && slices.Contains(r.Native.Models, model)
}

// ExecutionMode is "proxy", "native" or "mixed".
func (r *Record) ExecutionMode() string {
	if r.Native == nil {
		return "proxy"
	}
	proxyRowCount := 0
	for _, count := range r.Native.ProxyRowCounts {
		proxyRowCount += count
	}
	for _, model := range r.Models {
		if !r.IsNative(model.Name) {
			proxyRowCount += model.Rows
		}
	}
	switch {
	case proxyRowCount == 0:
		return "native"
	case proxyRowCount >= r.Total && len(r.Native.Batches) == 0:
		return "proxy"
	}
	return "mixed"
}
