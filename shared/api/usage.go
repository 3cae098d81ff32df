package api

// GetUsage reports what a workspace has spent. Ingest serves it.
var GetUsage = Op[UsageRequest, UsageReport]{Name: "usage.get"}

// UsageRequest holds the query. Days are in UTC, as 2006-01-02, and inclusive.
type UsageRequest struct {
	From      string `json:"from,omitzero"`
	To        string `json:"to,omitzero"`
	Workspace string `json:"workspace,omitzero"` // which an admin must name
}

// UsageReport is a workspace's usage by day and model, oldest first.
type UsageReport struct {
	Object       string   `json:"object"`
	Workspace    string   `json:"workspace"`
	BudgetUSD    *float64 `json:"budget_usd"`
	BudgetPeriod string   `json:"budget_period"` // "total" or "month"
	SpentUSD     float64  `json:"spent_usd"`     // in that period, regardless of From and To
	// StorageBytes and ActiveBatches are what counts now against the limits, which are null if there is none.
	StorageBytes     int64      `json:"storage_bytes"`
	MaxStorageBytes  *int64     `json:"max_storage_bytes"`
	ActiveBatches    int        `json:"active_batches"`
	MaxActiveBatches *int       `json:"max_active_batches"`
	Data             []DayUsage `json:"data"`
}

// DayUsage is the use of one model on one day.
type DayUsage struct {
	Day     string  `json:"day"`
	Model   string  `json:"model"`
	Rows    int     `json:"rows"`
	Usage   Usage   `json:"usage"`
	CostUSD float64 `json:"cost_usd"`
}
