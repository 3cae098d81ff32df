package escrow

import (
	"time"

	"github.com/barge/barge/shared/batch"
)

// EstimateRemaining returns the budget that the batch records show as neither spent nor reserved by rows at providers.
// It reserves nothing, so other calls may take that amount.
func (a *Account) EstimateRemaining(now time.Time) batch.Money {
	limit, _ := a.ledger.Limit(a.workspace)
	return limit - a.ledger.Spent(a.workspace, now) - a.ledger.ReservedByProviders(a.workspace)
}
