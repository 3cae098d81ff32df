package config

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"strings"
)

// Digest is the SHA-256 of a key's secret. A slow hash would add nothing, since Barge stores only the digests of
// secrets from GenerateSecret.
type Digest [sha256.Size]byte

// ComputeDigest returns the digest of secret.
func ComputeDigest(secret string) Digest { return sha256.Sum256([]byte(secret)) }

// Equal compares in constant time.
func (d Digest) Equal(other Digest) bool { return subtle.ConstantTimeCompare(d[:], other[:]) == 1 }

// KeyHash verifies a secret, and signatures that were made with it. It suffices for neither a login nor a signature.
type KeyHash struct {
	Digest    Digest                      `json:"sha256"`
	PublicKey [ed25519.PublicKeySize]byte `json:"public_key"` // of DeriveSigningKey
}

// GenerateSecret returns a new secret with at least 128 random bits.
func GenerateSecret() string { return "barge-" + strings.ToLower(rand.Text()) }

// DeriveSigningKey returns the key that signs the panel sessions of secret.
func DeriveSigningKey(secret string) ed25519.PrivateKey {
	seed := sha256.Sum256([]byte("barge signing key\x00" + secret))
	return ed25519.NewKeyFromSeed(seed[:])
}

// HashSecret returns what is stored in place of secret.
func HashSecret(secret string) KeyHash {
	hash := KeyHash{Digest: ComputeDigest(secret)}
	copy(hash.PublicKey[:], DeriveSigningKey(secret)[ed25519.SeedSize:])
	return hash
}

// Digest returns the digest of the key's secret.
func (k Key) Digest() Digest {
	if k.Hash != nil {
		return k.Hash.Digest
	}
	return ComputeDigest(k.Secret)
}

// Verify reports whether the DeriveSigningKey of the key's secret made signature for message.
func (k Key) Verify(message, signature []byte) bool {
	hash := k.Hash
	if hash == nil {
		hash = new(HashSecret(k.Secret))
	}
	return ed25519.Verify(hash.PublicKey[:], message, signature)
}
