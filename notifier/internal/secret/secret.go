// Package secret stores the secrets that sign webhooks, in one Keyring for each workspace.
package secret

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/store"
)

const (
	oldSecretTTL  = 24 * time.Hour
	maxOldSecrets = 8 // each adds a signature to every request
)

// Keyring is a workspace's secrets.
type Keyring struct {
	Current      string      `json:"current"`
	Old          []OldSecret `json:"old,omitzero"`
	isConfigured bool
}

// OldSecret is a rotated secret that still signs, so that receivers have time to switch.
type OldSecret struct {
	Secret    string    `json:"secret"`
	ExpiresAt time.Time `json:"until"` // zero for one in the configuration
}

// Store reads and rotates keyrings.
type Store struct {
	config   *config.Live
	keyrings store.Table[Keyring]
}

// NewStore returns the Store of the keyrings in bucket. Several may be used concurrently.
func NewStore(bucket jetstream.KeyValue, cfg *config.Live) *Store {
	return &Store{config: cfg, keyrings: store.NewTable[Keyring](bucket, "webhook-secret")}
}

// Get returns the unexpired secrets of workspace, and generates one if it has none.
func (s *Store) Get(ctx context.Context, workspace string) (*Keyring, error) {
	if secrets := s.config.Get().Webhooks.Secrets; workspace == config.DefaultWorkspace && len(secrets) > 0 {
		keyring := &Keyring{Current: secrets[0], isConfigured: true}
		for _, secret := range secrets[1:] {
			keyring.Old = append(keyring.Old, OldSecret{Secret: secret})
		}
		return keyring, nil
	}
	for {
		keyring, err := s.keyrings.Get(ctx, workspace)
		if err == nil {
			keyring.removeExpired(time.Now())
		}
		if !errors.Is(err, store.ErrNotFound) {
			return keyring, err
		}
		err = s.keyrings.Create(ctx, workspace, &Keyring{Current: generateSecret()})
		if err != nil && !errors.Is(err, store.ErrExists) {
			return nil, err
		}
	}
}

// Rotate replaces the current secret of workspace. If keepOld is true, the previous secrets
// sign until oldSecretTTL after their rotation.
func (s *Store) Rotate(ctx context.Context, workspace string, keepOld bool) (*Keyring, error) {
	if keyring, err := s.Get(ctx, workspace); err != nil {
		return nil, err
	} else if keyring.isConfigured {
		return nil, api.Errorf(
			http.StatusConflict,
			"secret_configured",
			"This secret is set by webhooks.secret. "+
				"To rotate it, list the new one before the old one there, and reload the configuration.",
		)
	}
	return s.keyrings.Update(ctx, workspace, func(keyring *Keyring) error { return keyring.rotate(keepOld, time.Now()) })
}

func (r *Keyring) removeExpired(now time.Time) {
	r.Old = slices.DeleteFunc(r.Old, func(old OldSecret) bool { return !now.Before(old.ExpiresAt) })
}

func (r *Keyring) rotate(keepOld bool, now time.Time) error {
	r.removeExpired(now)
	switch {
	case !keepOld:
		r.Old = nil
	case len(r.Old) >= maxOldSecrets:
		return api.Errorf(
			http.StatusConflict,
			"too_many_secrets",
			"%d old secrets are still signing. Wait for one to expire, or set keep_old_secret_active_for_24_hours to false.",
			maxOldSecrets,
		)
	default:
		r.Old = append(r.Old, OldSecret{Secret: r.Current, ExpiresAt: now.Add(oldSecretTTL)})
	}
	r.Current = generateSecret()
	return nil
}

func generateSecret() string {
	key := make([]byte, 32)
	_, _ = rand.Read(key) // it cannot fail
	return "whsec_" + base64.StdEncoding.EncodeToString(key)
}

// Sign returns the webhook-signature header: a signature by each secret.
func (r *Keyring) Sign(id string, timestamp time.Time, body []byte) (string, error) {
	var signatures []string
	for _, entry := range append([]OldSecret{{Secret: r.Current}}, r.Old...) {
		signer, err := standardwebhooks.NewWebhook(entry.Secret)
		if err != nil {
			return "", err
		}
		signature, err := signer.Sign(id, timestamp, body)
		if err != nil {
			return "", err
		}
		signatures = append(signatures, signature)
	}
	return strings.Join(signatures, " "), nil
}

// ToAPI returns the keyring as the API shows it, without the old secrets.
func (r *Keyring) ToAPI() *api.WebhookSecret {
	response := &api.WebhookSecret{Object: "webhook_secret", Secret: r.Current, Configured: r.isConfigured}
	if len(r.Old) > 0 {
		response.OldSecretsExpireAt = api.Unix(r.Old[len(r.Old)-1].ExpiresAt)
	}
	return response
}
