package admission

import (
	"context"
	"net/http"
	"time"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
)

// gatewayTimeout bounds the wait for a gateway, since there may be none.
const gatewayTimeout = 3 * time.Second

// CodeKeyRevoked is the error code for a template whose key no longer exists.
const CodeKeyRevoked = "key_revoked"

// FindOwner returns the current rights of the key that owns template. If that
// key is no longer in the template's workspace, the error is a rejection.
//
// A key that this process lacks counts as revoked only if a gateway lacks it
// too, since a gateway may have the default key or a newer configuration.
func (c *Creator) FindOwner(ctx context.Context, template *batch.Record) (api.Caller, error) {
	stored := api.Caller{Workspace: template.Workspace, Key: template.Key, Models: template.AllowedModels}
	if template.Key == "" { // an embedding program created it without a key
		return stored, nil
	}
	cfg := c.Config.Get()
	owner, found := api.FindCallerByKeyName(cfg, template.Key)
	if found && owner.Workspace == template.Workspace {
		return owner, nil
	}
	switch config.KeyStatus(api.DescribeRejectedName(cfg, template.Key).Reason) {
	case config.KeyRevoked:
		return api.Caller{}, api.Errorf(http.StatusConflict, CodeKeyRevoked, "The key %s was revoked.", template.Key)
	case config.KeyExpired:
		return api.Caller{}, api.Errorf(http.StatusConflict, CodeKeyRevoked, "The key %s has expired.", template.Key)
	default:
	}
	revoked := api.Errorf(http.StatusConflict, CodeKeyRevoked,
		"The key %s was revoked: the workspace %s has no key with that name.", template.Key, template.Workspace)
	if c.IsEmbedded && cfg.HasKeys() { // there is no other process
		return api.Caller{}, revoked
	}
	lookupCtx, cancel := context.WithTimeout(ctx, gatewayTimeout)
	defer cancel()
	reply, err := api.FindKey.Call(lookupCtx, c.RPC, api.Caller{}, api.FindKeyRequest{Name: template.Key})
	switch {
	case ctx.Err() != nil:
		return api.Caller{}, ctx.Err()
	case err != nil: // no gateway responds
		if c.hasAllKeys(cfg) && !hasDefaultKey(template) {
			return api.Caller{}, revoked
		}
		return stored, nil
	case reply.Workspace != template.Workspace:
		return api.Caller{}, revoked
	default:
		return *reply, nil
	}
}

// hasAllKeys reports whether cfg has every key other than the default one.
func (c *Creator) hasAllKeys(cfg *config.Config) bool {
	return c.IsEmbedded || cfg.HasKeys()
}

func hasDefaultKey(template *batch.Record) bool {
	return template.Workspace == config.DefaultWorkspace && template.Key == config.DefaultKeyName
}
