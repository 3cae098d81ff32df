package client

import (
	"context"
	"time"
)

// keyPageSize keeps a page of keys with the longest lists of models within one NATS message.
const keyPageSize = 30

// NewKey describes a key to create. It has either Workspace or Admin.
type NewKey struct {
	Name      string   `json:"name"`
	Workspace string   `json:"workspace,omitzero"` // is created if it does not exist
	Admin     bool     `json:"admin,omitzero"`
	Models    []string `json:"models,omitzero"` // patterns; nil allows every model
	// ExpiresIn is the key's lifetime, or 0 for no expiry.
	ExpiresIn time.Duration `json:"-"`
}

// Key describes an API key. Its times are Unix seconds, or 0.
type Key struct {
	Name      string   `json:"name"`
	Workspace string   `json:"workspace"`
	Admin     bool     `json:"admin"`
	Models    []string `json:"models"`
	Source    string   `json:"source"` // "api" or "configuration"
	Status    string   `json:"status"` // "active", "expired" or "revoked"
	CreatedAt int64    `json:"created_at"`
	CreatedBy string   `json:"created_by"`
	ExpiresAt int64    `json:"expires_at"`
	RevokedAt int64    `json:"revoked_at"`
	// Secret is set only by CreateKey. Barge stores its hash, and cannot show it again.
	Secret string `json:"secret"`
}

type keyExpiry struct {
	ExpiresIn string `json:"expires_in,omitzero"`
}

func newKeyExpiry(lifetime time.Duration) keyExpiry {
	if lifetime == 0 {
		return keyExpiry{}
	}
	return keyExpiry{ExpiresIn: lifetime.String()}
}

// CreateKey creates a key. Like every method on keys, it needs an admin key or the server's only configured key.
func (c *Client) CreateKey(ctx context.Context, key NewKey) (*Key, error) {
	return c.requestJSON[Key](ctx, "keys.create", nil, struct {
		NewKey
		keyExpiry
	}{NewKey: key, keyExpiry: newKeyExpiry(key.ExpiresIn)})
}

// ListKeys returns every key, ordered by name.
func (c *Client) ListKeys(ctx context.Context) (keys []Key, err error) {
	type keyPage struct {
		Data    []Key  `json:"data"`
		LastID  string `json:"last_id"`
		HasMore bool   `json:"has_more"`
	}
	for page := (&keyPage{HasMore: true}); page.HasMore; {
		page, err = c.requestWithRetry[keyPage](ctx, "keys.list", listRequest{After: page.LastID, Limit: keyPageSize})
		if err != nil {
			return nil, err
		}
		keys = append(keys, page.Data...)
	}
	return keys, nil
}

// ExpireKey makes an active key expire after lifetime, or at once if that is 0.
func (c *Client) ExpireKey(ctx context.Context, name string, lifetime time.Duration) (*Key, error) {
	return c.requestJSON[Key](ctx, "keys.expire", nil, struct {
		byID
		keyExpiry
	}{ID: name, keyExpiry: newKeyExpiry(lifetime)})
}

// RevokeKey revokes a key, and closes its connections.
func (c *Client) RevokeKey(ctx context.Context, name string) (*Key, error) {
	return c.requestJSON[Key](ctx, "keys.revoke", nil, byID{ID: name})
}
