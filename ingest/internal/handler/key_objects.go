package handler

import (
	"strings"
	"time"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
)

const (
	maxKeyModelCount = 100
	maxKeyModelBytes = 256
)

func validateNewKey(request *api.CreateKeyRequest) error {
	switch {
	case !config.IsKeyName(request.Name):
		return api.BadParam("name",
			"name must start with a letter or digit, and have up to 64 letters, digits and the signs - _ . @; got %.100q.",
			request.Name)
	case request.Admin == (request.Workspace != ""):
		return api.BadParam("workspace", "Give either workspace or admin.")
	case !request.Admin && !config.IsWorkspaceName(request.Workspace):
		return api.BadParam("workspace",
			"workspace must start with a letter or digit, and have up to 64 letters, digits, - and _; got %.100q.",
			request.Workspace)
	case request.Models == nil:
		return nil
	case request.Admin:
		return api.BadParam("models", "An admin key creates no batches, so it takes no models.")
	case len(request.Models) == 0 || len(request.Models) > maxKeyModelCount:
		return api.BadParam("models", "models must have from 1 to %d patterns; leave it out to allow every model.",
			maxKeyModelCount)
	}
	for _, pattern := range request.Models {
		if strings.TrimSpace(pattern) == "" || len(pattern) > maxKeyModelBytes {
			return api.BadParam("models", "Each of models must have from 1 to %d bytes; got %.100q.", maxKeyModelBytes, pattern)
		}
		if pattern != strings.TrimSpace(pattern) {
			return api.BadParam("models", "A pattern in models must not start or end with a space; got %.100q.", pattern)
		}
	}
	return nil
}

func parseKeyLifetime(text string) (time.Duration, error) {
	lifetime, err := batch.ParseDuration(text)
	if err != nil || lifetime <= 0 {
		return 0, api.BadParam("expires_in",
			"expires_in must be a positive duration with its unit, such as 12h or 30d; got %.40q.", text)
	}
	return lifetime, nil
}

func presentConfiguredKey(workspace, name string, models []string) api.Key {
	return api.Key{
		ID: name, Object: "key", Name: name, Workspace: api.OrNull(workspace), Admin: workspace == "", Models: models,
		Source: api.KeyFromConfiguration, Status: config.KeyActive,
	}
}

func presentStoredKey(stored *config.StoredKey) api.Key {
	key := presentConfiguredKey(stored.Workspace, stored.Name, stored.Models)
	key.Source = api.KeyFromAPI
	key.Status = stored.GetStatus(time.Now())
	key.CreatedAt = api.Unix(stored.CreatedAt)
	key.CreatedBy = api.OrNull(stored.CreatedBy)
	key.ExpiresAt = api.Unix(stored.ExpiresAt)
	key.RevokedAt = api.Unix(stored.RevokedAt)
	return key
}
