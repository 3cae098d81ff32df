package handler

import (
	"context"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/keystore"
	"github.com/barge/barge/shared/rpc"
)

const (
	maxKeyPageSize = 1000
	// keyApplyTimeout bounds how long a reply waits for this process to apply a change.
	keyApplyTimeout = 5 * time.Second
)

type keyHandler struct {
	config *config.Live
	bus    *bus.Bus
}

// ServeKeys registers the operations on keys.
func ServeKeys(server *rpc.Server, cfg *config.Live, b *bus.Bus, log *slog.Logger) {
	keys := &keyHandler{config: cfg, bus: b}
	api.CreateKey.Serve(server, log, requireKeyManager(keys.create))
	api.ListKeys.Serve(server, log, requireKeyManager(keys.list))
	api.ExpireKey.Serve(server, log, requireKeyManager(keys.expire))
	api.RevokeKey.Serve(server, log, requireKeyManager(keys.revoke))
}

func requireKeyManager[Request, Reply any](
	handle func(context.Context, api.Caller, *Request) (*Reply, error),
) api.Handler[Request, Reply] {
	return api.WithoutBody(func(ctx context.Context, caller api.Caller, request *Request) (*Reply, error) {
		if err := caller.CheckKeyManager(); err != nil {
			return nil, err
		}
		return handle(ctx, caller, request)
	})
}

func (h *keyHandler) create(
	ctx context.Context, caller api.Caller, request *api.CreateKeyRequest,
) (*api.CreatedKey, error) {
	if err := validateNewKey(request); err != nil {
		return nil, err
	}
	secret := config.GenerateSecret()
	key := &config.StoredKey{
		Name: request.Name, Workspace: request.Workspace, Models: request.Models, Hash: config.HashSecret(secret),
		CreatedAt: time.Now(), CreatedBy: caller.Key,
	}
	if request.ExpiresIn != nil {
		lifetime, err := parseKeyLifetime(*request.ExpiresIn)
		if err != nil {
			return nil, err
		}
		key.ExpiresAt = key.CreatedAt.Add(lifetime)
	}
	created, err := h.update(ctx, key.Name, func(current *config.StoredKey) (*config.StoredKey, error) {
		if h.isConfigured(key.Name) || current != nil && current.GetStatus(time.Now()) == config.KeyActive {
			return nil, api.Errorf(http.StatusConflict, "key_exists", "A key with the name %s exists.", key.Name)
		}
		return key, nil
	})
	if err != nil {
		return nil, err
	}
	return &api.CreatedKey{Key: *created, Secret: secret}, nil
}

func (h *keyHandler) expire(ctx context.Context, _ api.Caller, request *api.ExpireKeyRequest) (_ *api.Key, err error) {
	var lifetime time.Duration
	if request.ExpiresIn != nil {
		if lifetime, err = parseKeyLifetime(*request.ExpiresIn); err != nil {
			return nil, err
		}
	}
	return h.updateExisting(ctx, request.ID, func(key *config.StoredKey) error {
		if status := key.GetStatus(time.Now()); status != config.KeyActive {
			return api.Errorf(http.StatusConflict, "invalid_state", "The key %s is %s already.", key.Name, status)
		}
		key.ExpiresAt = time.Now().Add(lifetime)
		return nil
	})
}

func (h *keyHandler) revoke(ctx context.Context, _ api.Caller, request *api.ByID) (*api.Key, error) {
	return h.updateExisting(ctx, request.ID, func(key *config.StoredKey) error {
		if key.RevokedAt.IsZero() {
			key.RevokedAt = time.Now()
		}
		return nil
	})
}

func (h *keyHandler) updateExisting(
	ctx context.Context, name string, change func(*config.StoredKey) error,
) (*api.Key, error) {
	notFound := api.NotFound("key", name)
	if !config.IsKeyName(name) {
		return nil, notFound
	}
	return h.update(ctx, name, func(key *config.StoredKey) (*config.StoredKey, error) {
		// A reply about a stored key would suggest that the configured key with its name has stopped working.
		if h.isConfigured(name) {
			return nil, api.Errorf(http.StatusConflict, "key_configured",
				"The key %s comes from the server's configuration. Remove it there, and reload.", name)
		}
		if key == nil {
			return nil, notFound
		}
		return key, change(key)
	})
}

// update returns once this process has applied the change, so that a caller's next request is subject to it.
func (h *keyHandler) update(
	ctx context.Context, name string, change func(*config.StoredKey) (*config.StoredKey, error),
) (*api.Key, error) {
	store, err := keystore.Open(ctx, h.bus)
	if err != nil {
		return nil, err
	}
	key, err := store.Update(ctx, name, change)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, keyApplyTimeout)
	defer cancel()
	for ctx.Err() == nil {
		reloaded := h.config.Reloaded()
		if isApplied(h.config.Get(), key) {
			break
		}
		select {
		case <-reloaded:
		case <-ctx.Done():
		}
	}
	return new(presentStoredKey(key)), nil
}

func isApplied(cfg *config.Config, stored *config.StoredKey) bool {
	if status := stored.GetStatus(time.Now()); status != config.KeyActive {
		return slices.Contains(cfg.InactiveKeys,
			config.InactiveKey{Name: stored.Name, Digest: stored.Hash.Digest, Status: status})
	}
	_, key, exists := cfg.FindKey(stored.Name)
	return exists && key.Digest() == stored.Hash.Digest
}

// isConfigured is true for the default key in every process, since only a gateway may have it.
func (h *keyHandler) isConfigured(name string) bool {
	_, key, exists := h.config.Get().FindKey(name)
	return exists && key.Hash == nil || name == config.DefaultKeyName
}

func (h *keyHandler) list(ctx context.Context, _ api.Caller, request *api.ListKeysRequest) (*api.List[api.Key], error) {
	pageSize, err := resolvePageSize(request.Limit, maxKeyPageSize, maxKeyPageSize)
	if err != nil {
		return nil, err
	}
	store, err := keystore.Open(ctx, h.bus)
	if err != nil {
		return nil, err
	}
	snapshot, err := store.Read(ctx)
	if err != nil {
		return nil, err
	}
	keysByName := map[string]api.Key{}
	for _, stored := range snapshot.ListKeys() {
		keysByName[stored.Name] = presentStoredKey(&stored)
	}
	for workspace, key := range h.config.Get().Keys {
		if key.Hash == nil {
			keysByName[key.Name] = presentConfiguredKey(workspace, key.Name, key.Models)
		}
	}
	page := []api.Key{}
	for _, name := range slices.Sorted(maps.Keys(keysByName)) {
		if name > request.After {
			page = append(page, keysByName[name])
		}
	}
	getID := func(key api.Key) string { return key.ID }
	return api.NewList(page[:min(pageSize, len(page))], len(page) > pageSize, getID), nil
}
