package store

import (
	"cmp"
	"maps"
	"slices"

	"github.com/barge/barge/shared/batch"
)

// spendPeriod is one month of a workspace, formatted as 2006-01, or all time if month is
// empty.
type spendPeriod struct{ workspace, month string }

type dayAndModel struct{ day, model string }

// spendSums has no zero sum.
type spendSums map[dayAndModel]batch.Spend

// add adds spends if sign is 1, and subtracts them if it is -1.
func (s spendSums) add(spends []batch.Spend, sign int) {
	for _, spend := range spends {
		key := dayAndModel{day: spend.Day, model: spend.Model}
		zero := batch.Spend{Day: spend.Day, Model: spend.Model}
		sum := cmp.Or(s[key], zero)
		sum.Rows += sign * spend.Rows
		sum.Cost += batch.Money(sign) * spend.Cost
		if sign > 0 {
			sum.Usage.Add(spend.Usage)
		} else {
			sum.Usage = sum.Usage.Subtract(spend.Usage)
		}
		s[key] = sum
		if sum == zero {
			delete(s, key)
		}
	}
}

func (s spendSums) listSorted() []batch.Spend {
	return slices.SortedFunc(maps.Values(s), func(a, b batch.Spend) int {
		return cmp.Or(cmp.Compare(a.Day, b.Day), cmp.Compare(a.Model, b.Model))
	})
}

func (c *Catalog) addSpend(workspace string, spends []batch.Spend, sign int) {
	if c.spendByWorkspace[workspace] == nil {
		c.spendByWorkspace[workspace] = spendSums{}
	}
	c.spendByWorkspace[workspace].add(spends, sign)
	for _, spend := range spends {
		month := spend.Day[:len("2006-01")]
		c.costByPeriod[spendPeriod{workspace: workspace}] += batch.Money(sign) * spend.Cost
		c.costByPeriod[spendPeriod{workspace: workspace, month: month}] += batch.Money(sign) * spend.Cost
	}
}

// GetCost returns the cost of workspace in month, formatted as 2006-01, or its total cost if
// month is empty.
func (c *Catalog) GetCost(workspace, month string) batch.Money {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.costByPeriod[spendPeriod{workspace: workspace, month: month}]
}

// ListSpend returns the spend of workspace's batches, including deleted ones, sorted by day and model.
func (c *Catalog) ListSpend(workspace string) []batch.Spend {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.spendByWorkspace[workspace].listSorted()
}
