package api

import "github.com/barge/barge/shared/config"

// The operations on keys, for a caller that passes Caller.CheckKeyManager.
var (
	CreateKey = Op[CreateKeyRequest, CreatedKey]{Name: "keys.create"}
	ListKeys  = Op[ListKeysRequest, List[Key]]{Name: "keys.list"} // by name
	ExpireKey = Op[ExpireKeyRequest, Key]{Name: "keys.expire"}
	RevokeKey = Op[ByID, Key]{Name: "keys.revoke"}
)

// FindKey returns the rights of a key, or the zero Caller if there is none with
// that name. The gateway serves it, to other services alone.
var FindKey = Op[FindKeyRequest, Caller]{Name: "keys.find"}

// FindKeyRequest names a key.
type FindKeyRequest struct {
	Name string `json:"name"`
}

// KeySource is where a key is defined.
type KeySource string

// The sources of a key.
const (
	KeyFromAPI           KeySource = "api"
	KeyFromConfiguration KeySource = "configuration" // the API cannot change it
)

// Key describes an API key, without its secret.
type Key struct {
	ID        string           `json:"id"` // the name
	Object    string           `json:"object"`
	Name      string           `json:"name"`
	Workspace *string          `json:"workspace"` // null for an admin key
	Admin     bool             `json:"admin"`
	Models    []string         `json:"models"` // empty allows every model
	Source    KeySource        `json:"source"`
	Status    config.KeyStatus `json:"status"`
	CreatedAt *int64           `json:"created_at"`
	CreatedBy *string          `json:"created_by"` // a key's name
	ExpiresAt *int64           `json:"expires_at"`
	RevokedAt *int64           `json:"revoked_at"`
}

// CreatedKey is the only reply that holds a key's secret.
type CreatedKey struct {
	Key
	Secret string `json:"secret"`
}

// CreateKeyRequest is the JSON of POST /v1/keys. It has either Workspace or Admin.
type CreateKeyRequest struct {
	Name      string   `json:"name"`
	Workspace string   `json:"workspace,omitzero"` // is created if it does not exist
	Admin     bool     `json:"admin,omitzero"`
	Models    []string `json:"models,omitzero"`
	KeyExpiry
}

// KeyExpiry is a key's remaining lifetime.
type KeyExpiry struct {
	ExpiresIn *string `json:"expires_in,omitzero"` // such as "12h" or "30d"
}

// ExpireKeyRequest sets the expiry of an active key. Without ExpiresIn the key expires at once.
type ExpireKeyRequest struct {
	ID string `json:"id"`
	KeyExpiry
}

// ListKeysRequest selects a page of keys.
type ListKeysRequest struct {
	After string `json:"after,omitzero"` // a name
	Limit *int   `json:"limit,omitzero"`
}
