package upstream

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/barge/barge/shared/batch"
)

const maxDetailBytes = 300

// Suspension describes a failed call, for a row of workspace, as the reason that other rows wait.
// The upstream's error text may quote the row, so it goes only into Detail, which is tagged with
// workspace. Message has only what Barge observed.
func (o *Outcome) Suspension(workspace string, since time.Time) batch.Suspension {
	suspension := batch.Suspension{Reason: batch.WaitUpstreamDown, Scope: batch.ScopeModel, Since: since}
	switch o.Kind {
	case RateLimited:
		suspension.Reason = batch.WaitRateLimited
	case Unauthorized, Forbidden:
		suspension.Reason = batch.WaitUpstreamAuth
		suspension.Scope = batch.ScopeUpstream
	case OutOfCredit:
		suspension.Reason = batch.WaitUpstreamBilling
		suspension.Scope = batch.ScopeUpstream
	case Unreachable:
		suspension.Scope = batch.ScopeUpstream
	case TimedOut:
		suspension.Reason = batch.WaitStalled
	}
	detail := o.Cause.Message
	detail = strings.ToValidUTF8(detail[:min(len(detail), maxDetailBytes)], "")
	status := o.Response.Status
	switch {
	case status == 0 && (o.Kind == Unreachable || o.Kind == TimedOut || o.Kind == ConnectionLost):
		suspension.Message = detail // Barge's own description of a call with no response
		return suspension
	case status == 0 || status/100 == 2:
		suspension.Message = "the upstream's responses are not usable"
	default:
		suspension.Message = strings.TrimSuffix(fmt.Sprintf("HTTP %d: %s", status, http.StatusText(status)), ": ")
	}
	if status != 0 && !strings.HasPrefix(detail, "HTTP ") {
		detail = fmt.Sprintf("HTTP %d: %s", status, detail)
	}
	suspension.Detail = detail
	suspension.Workspace = workspace
	return suspension
}
