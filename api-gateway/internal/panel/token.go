package panel

import (
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/barge/barge/shared/config"
)

const signaturePrefix = "barge panel session:"

var signatureEncoding = base64.RawURLEncoding.Strict()

// token is a key's name and an expiry, signed with the key's secret. It therefore needs no storage, is valid on every
// gateway, and is revoked with the key. The signature is asymmetric, so that a stored hash cannot produce one.
type token struct{ keyName, expiry, signature string }

func formatToken(keyName, secret string, expiry int64) string {
	claim := fmt.Sprintf("%s:%d", keyName, expiry)
	signature := ed25519.Sign(config.DeriveSigningKey(secret), []byte(signaturePrefix+claim))
	return claim + ":" + signatureEncoding.EncodeToString(signature)
}

func parseToken(text string) token {
	keyName, rest, _ := strings.Cut(text, ":")
	expiry, signature, _ := strings.Cut(rest, ":")
	return token{keyName: keyName, expiry: expiry, signature: signature}
}

// verify returns the key that signed t, and whether t is valid at now.
func (t token) verify(cfg *config.Config, now time.Time) (workspace string, key config.Key, isValid bool) {
	workspace, key, exists := cfg.FindKey(t.keyName)
	expiry, expiryErr := strconv.ParseInt(t.expiry, 10, 64)
	signature, signatureErr := signatureEncoding.DecodeString(t.signature)
	isWellFormed := expiryErr == nil && signatureErr == nil &&
		signatureEncoding.EncodedLen(len(signature)) == len(t.signature)
	claim := []byte(signaturePrefix + t.keyName + ":" + t.expiry)
	return workspace, key, exists && isWellFormed && now.Unix() < expiry && key.Verify(claim, signature)
}
