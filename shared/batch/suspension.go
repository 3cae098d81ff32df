package batch

import (
	"time"
)

// WaitReason says why rows are not progressing.
type WaitReason string

// The reasons, as the API shows them.
const (
	WaitQueued          WaitReason = "queued"
	WaitPaused          WaitReason = "paused"
	WaitInput           WaitReason = "input"
	WaitStalled         WaitReason = "stalled"
	WaitNoExecutor      WaitReason = "no_executor"
	WaitRateLimited     WaitReason = "rate_limited"
	WaitUpstreamDown    WaitReason = "upstream_down"
	WaitUpstreamAuth    WaitReason = "upstream_auth"
	WaitUpstreamBilling WaitReason = "upstream_billing"
	WaitBudget          WaitReason = "budget"
	WaitProvider        WaitReason = "provider"
	WaitInactiveHours   WaitReason = "inactive_hours"
	WaitReuse           WaitReason = "reuse"
)

// WaitScope says what a cause of waiting applies to.
type WaitScope string

// The scopes, as the API shows them.
const (
	ScopeBatch     WaitScope = "batch"
	ScopeWorkspace WaitScope = "workspace"
	ScopeReplica   WaitScope = "replica"
	ScopeModel     WaitScope = "model"
	ScopeUpstream  WaitScope = "upstream"
	ScopeServer    WaitScope = "server" // Barge itself
)

// Suspension is why the rows in Scope get no calls.
type Suspension struct {
	Reason  WaitReason `json:"reason"`
	Scope   WaitScope  `json:"scope,omitzero"`
	Model   string     `json:"model,omitzero"` // set for ScopeModel
	Message string     `json:"message"`        // never has an upstream's text, so anyone may read it
	// Detail is the upstream's own text for a row of Workspace. It may quote that row.
	Detail    string    `json:"detail,omitzero"`
	Workspace string    `json:"workspace,omitzero"`
	Since     time.Time `json:"since"`
	// Until is the retry time that the upstream gave. It applies to every executor.
	Until time.Time `json:"until,omitzero"`
	// NextAttemptAt is the time of the next call or probe, or zero if that does not depend on time.
	NextAttemptAt time.Time `json:"next_attempt_at,omitzero"`
}

// DetailFor returns Detail if workspace may read it, and otherwise "".
func (s *Suspension) DetailFor(workspace string) string {
	if s.Workspace != workspace {
		return ""
	}
	return s.Detail
}
