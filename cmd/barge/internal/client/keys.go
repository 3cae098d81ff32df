package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/barge/barge/shared/api"
)

// CreateKey returns the new key with its secret.
func (c *Client) CreateKey(ctx context.Context, key api.CreateKeyRequest) (*api.CreatedKey, error) {
	return c.callWithJSON[api.CreatedKey](ctx, request{method: http.MethodPost, path: "/keys"}, key)
}

// ListKeys returns every key, ordered by name.
func (c *Client) ListKeys(ctx context.Context) (keys []api.Key, err error) {
	query := url.Values{}
	for {
		page, err := c.call[api.List[api.Key]](ctx, request{method: http.MethodGet, path: "/keys", query: query})
		if err != nil {
			return nil, err
		}
		keys = append(keys, page.Data...)
		if !page.HasMore || page.LastID == nil {
			return keys, nil
		}
		query.Set("after", *page.LastID)
	}
}

// ExpireKey sets the expiry of the key called name.
func (c *Client) ExpireKey(ctx context.Context, name string, expiry api.KeyExpiry) (*api.Key, error) {
	return c.callWithJSON[api.Key](ctx, request{method: http.MethodPost, path: getKeyPath(name) + "/expire"}, expiry)
}

// RevokeKey revokes the key called name.
func (c *Client) RevokeKey(ctx context.Context, name string) (*api.Key, error) {
	return c.call[api.Key](ctx, request{method: http.MethodDelete, path: getKeyPath(name)})
}

func getKeyPath(name string) string { return "/keys/" + url.PathEscape(name) }
