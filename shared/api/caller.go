package api

import (
	"net/http"

	"github.com/barge/barge/shared/config"
)

// Caller identifies the sender of a request. It holds a key's name and rights, never the key.
type Caller struct {
	Workspace string   `json:"workspace,omitzero"` // empty for an admin
	Key       string   `json:"key,omitzero"`
	Admin     bool     `json:"admin,omitzero"`
	Models    []string `json:"models,omitzero"`
	// ManagesKeys is config.Key.ManagesKeys.
	ManagesKeys bool `json:"manages_keys,omitzero"`
}

// CanAccess reports whether the caller may inspect and control a workspace's batches.
func (c Caller) CanAccess(workspace string) bool { return c.Admin || c.Workspace == workspace }

// CheckMember rejects an admin, who has no workspace to create in and may not read
// prompts or responses.
func (c Caller) CheckMember() error {
	if c.Admin || c.Workspace == "" {
		return Errorf(http.StatusForbidden, "admin_key",
			"An admin key can inspect and control batches, but cannot create them or read their content. "+
				"Use a workspace's key.")
	}
	return nil
}

// CheckKeyManager rejects a caller who may not list or change keys.
func (c Caller) CheckKeyManager() error {
	if !c.Admin && !c.ManagesKeys {
		return Errorf(http.StatusForbidden, "admin_key_required", "Only an admin key can list or change keys.")
	}
	return nil
}

// NewCaller returns the rights of key, which is an admin key if workspace is empty.
func NewCaller(workspace string, key config.Key) Caller {
	return Caller{
		Workspace: workspace, Key: key.Name, Admin: workspace == "", Models: key.Models, ManagesKeys: key.ManagesKeys,
	}
}

// FindCallerByKeyName finds a key by its name, for a caller who is already authenticated.
func FindCallerByKeyName(cfg *config.Config, name string) (Caller, bool) {
	workspace, key, exists := cfg.FindKey(name)
	if !exists {
		return Caller{}, false
	}
	return NewCaller(workspace, key), true
}
