package escrow

import (
	"context"
	"sync"

	"log/slog"

	"github.com/barge/barge/shared/budget"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/membership"
	"github.com/barge/barge/shared/store"
	"github.com/barge/barge/shared/syncutil"
)

// Dependencies are the parameters of NewManager.
type Dependencies struct {
	Bus        *bus.Bus
	Catalog    *store.Catalog
	Ledger     *budget.Ledger
	Membership *membership.Tracker
	Log        *slog.Logger
}

// Manager has the accounts of one executor. It is safe for concurrent use.
type Manager struct {
	deps        Dependencies
	allocations store.Table[allocationRecord]
	refreshed   syncutil.Broadcast

	ctx        context.Context
	cancel     context.CancelFunc
	refreshers sync.WaitGroup

	mu       sync.Mutex
	accounts map[string]*Account // by workspace
}

// NewManager returns a Manager that refreshes its accounts until Close.
func NewManager(deps Dependencies) *Manager {
	m := &Manager{
		deps:        deps,
		allocations: store.NewTable[allocationRecord](deps.Bus.State, "allocation"),
		accounts:    map[string]*Account{},
	}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	return m
}

// Close leaves the allocations in place. The next executor that needs the budget takes them over, as it does after a
// crash.
func (m *Manager) Close() {
	m.cancel()
	m.refreshers.Wait()
}

// FindAccount returns nil if workspace has no budget.
func (m *Manager) FindAccount(workspace string) *Account {
	if !m.deps.Ledger.HasBudget(workspace) {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	account := m.accounts[workspace]
	if account == nil {
		account = &Account{workspace: workspace, ledger: m.deps.Ledger, refreshDue: syncutil.NewSignal()}
		m.accounts[workspace] = account
		worker := &refresher{manager: m, account: account}
		m.refreshers.Go(func() { worker.run(m.ctx) })
	}
	return account
}

// Refreshed returns a channel that the next refresh of any account closes.
func (m *Manager) Refreshed() <-chan struct{} { return m.refreshed.Next() }
