// Package budget compares the recorded spend of each workspace with its budget. The executors enforce it, through
// their package escrow.
package budget

import (
	"fmt"
	"time"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/store"
)

// maxBudgetUSD keeps a budget within the range of batch.Money.
const maxBudgetUSD = 1e9

// Ledger compares the recorded spend of each workspace with its budget.
type Ledger struct {
	config  *config.Live
	catalog *store.Catalog
}

// NewLedger returns a Ledger that reads budgets from cfg and spend from catalog.
func NewLedger(cfg *config.Live, catalog *store.Catalog) *Ledger {
	return &Ledger{config: cfg, catalog: catalog}
}

// Spent returns the spend of workspace in the budget period that contains now.
func (l *Ledger) Spent(workspace string, now time.Time) batch.Money {
	if settings := l.config.Get().Workspaces[workspace]; settings != nil && settings.BudgetMonthly {
		return l.catalog.GetCost(workspace, now.UTC().Format("2006-01"))
	}
	return l.catalog.GetCost(workspace, "")
}

// ReservedByProviders returns the worst case of the workspace's rows in native mode whose cost is not in Spent yet.
func (l *Ledger) ReservedByProviders(workspace string) (reserved batch.Money) {
	for _, record := range l.catalog.AllActive() {
		if record.Workspace == workspace && record.Native != nil {
			reserved += record.Native.Reserved
		}
	}
	return reserved
}

// Limit returns the budget of workspace, and false if it has none.
func (l *Ledger) Limit(workspace string) (batch.Money, bool) {
	if settings := l.config.Get().Workspaces[workspace]; settings != nil && settings.BudgetUSD != nil {
		return batch.Dollars(min(*settings.BudgetUSD, maxBudgetUSD)), true
	}
	return 0, false
}

// HasBudget reports whether workspace has a budget.
func (l *Ledger) HasBudget(workspace string) bool {
	_, hasBudget := l.Limit(workspace)
	return hasBudget
}

// IsUnpriced reports whether workspace has a budget and model has no price,
// which forbids the model.
func (l *Ledger) IsUnpriced(workspace, model string) bool {
	if !l.HasBudget(workspace) {
		return false
	}
	route, isRouted := l.config.Get().Route(model)
	return model != "" && isRouted && route.Price == nil
}

// BlockReason returns why the budget blocks every row of record, or "" if it
// does not. It considers recorded spend only, not reservations.
func (l *Ledger) BlockReason(record *batch.Record, now time.Time) string {
	workspace := record.Workspace
	limit, hasBudget := l.Limit(workspace)
	if !hasBudget {
		return ""
	}
	if spent := l.Spent(workspace, now); spent >= limit {
		const format = "The workspace %s has spent $%.6g of its budget of $%.6g. Work goes on when the budget is raised."
		return fmt.Sprintf(format, workspace, spent.USD(), limit.USD())
	}
	for _, model := range record.Models {
		if l.IsUnpriced(workspace, model.Name) {
			return fmt.Sprintf("The workspace %s has a budget, and the model %q has no price.", workspace, model.Name)
		}
	}
	return ""
}
