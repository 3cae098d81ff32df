package config

import (
	"slices"
	"time"
)

// KeyStatus says whether a key works, or why not.
type KeyStatus string

// The statuses of a key.
const (
	KeyActive  KeyStatus = "active"
	KeyExpired KeyStatus = "expired"
	KeyRevoked KeyStatus = "revoked"
	// KeyShadowed is a stored key whose name a configured key has, or the generated key once any key is configured.
	KeyShadowed KeyStatus = "shadowed"
)

// StoredKey is the record of a key that was created through the API.
type StoredKey struct {
	Name      string    `json:"name"`
	Workspace string    `json:"workspace,omitzero"` // empty for an admin
	Models    []string  `json:"models,omitzero"`
	Hash      KeyHash   `json:"hash"`
	CreatedAt time.Time `json:"created_at"`
	CreatedBy string    `json:"created_by,omitzero"` // a key's name
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	RevokedAt time.Time `json:"revoked_at,omitzero"`
}

// GetStatus returns the key's status at now. It is never KeyShadowed, which depends on a Config.
func (k *StoredKey) GetStatus(now time.Time) KeyStatus {
	switch {
	case !k.RevokedAt.IsZero():
		return KeyRevoked
	case !k.ExpiresAt.IsZero() && !now.Before(k.ExpiresAt):
		return KeyExpired
	}
	return KeyActive
}

// InactiveKey is a key that no longer works. It lets a rejection state the reason.
type InactiveKey struct {
	Name   string
	Digest Digest
	Status KeyStatus
}

// WithStoredKeys returns a copy that also holds the keys that are active at now, and lists the others as
// InactiveKeys. It adds the workspaces that c lacks, with no budget, and changes no other workspace's settings.
func (c *Config) WithStoredKeys(keys []StoredKey, now time.Time) *Config {
	clone := c.cloneKeys()
	isConfigured := map[string]bool{}
	for _, key := range c.Keys {
		isConfigured[key.Name] = true
	}
	for _, stored := range keys {
		// A workspace outlasts its keys, since its batches and waiting submits do.
		if stored.Workspace != "" && clone.Workspaces[stored.Workspace] == nil {
			workspace := &Workspace{Name: stored.Workspace}
			if stored.Workspace == DefaultWorkspace && len(c.Workspaces) == 0 { // as in the process that has the default key
				workspace.MaxPriority = priorityLimit
			}
			clone.Workspaces[stored.Workspace] = workspace
		}
		status := stored.GetStatus(now)
		if status == KeyActive && isConfigured[stored.Name] {
			status = KeyShadowed
		}
		key := Key{Name: stored.Name, Models: stored.Models, Hash: new(stored.Hash)}
		switch {
		case status != KeyActive:
			clone.InactiveKeys = append(clone.InactiveKeys, InactiveKey{Name: key.Name, Digest: key.Digest(), Status: status})
		case stored.Workspace == "":
			clone.AdminKeys = append(clone.AdminKeys, key)
		default:
			workspace := clone.Workspaces[stored.Workspace]
			workspace.Keys = append(workspace.Keys, key)
		}
	}
	return clone
}

// WithGeneratedKey is WithDefaultKey if no key is configured. Otherwise the copy lists secret as an InactiveKey.
func (c *Config) WithGeneratedKey(secret string) *Config {
	if !c.HasKeys() {
		return c.WithDefaultKey(secret)
	}
	clone := c.cloneKeys()
	generated := InactiveKey{Name: DefaultKeyName, Digest: ComputeDigest(secret), Status: KeyShadowed}
	clone.InactiveKeys = append(clone.InactiveKeys, generated)
	return clone
}

// cloneKeys returns a copy to which keys and workspaces may be added.
func (c *Config) cloneKeys() *Config {
	clone := *c
	clone.AdminKeys = slices.Clip(c.AdminKeys)
	clone.InactiveKeys = slices.Clip(c.InactiveKeys)
	clone.Workspaces = make(map[string]*Workspace, len(c.Workspaces))
	for name, workspace := range c.Workspaces {
		clone.Workspaces[name] = new(*workspace)
		clone.Workspaces[name].Keys = slices.Clip(workspace.Keys)
	}
	return &clone
}
