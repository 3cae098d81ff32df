package api

import (
	"net/http"

	"github.com/barge/barge/shared/audit"
	"github.com/barge/barge/shared/config"
)

const unknownKeyReason = "unknown_key"

// DescribeRejectedSecret returns why no key of cfg has secret.
func DescribeRejectedSecret(cfg *config.Config, secret string) audit.LoginFailure {
	digest := config.ComputeDigest(secret)
	return describeInactiveKey(cfg, func(key config.InactiveKey) bool { return key.Digest.Equal(digest) })
}

// DescribeRejectedName returns why a credential for the key called name is invalid.
func DescribeRejectedName(cfg *config.Config, name string) audit.LoginFailure {
	if _, isActive := FindCallerByKeyName(cfg, name); isActive {
		return audit.LoginFailure{KeyName: name, Reason: "wrong_credential"}
	}
	return describeInactiveKey(cfg, func(key config.InactiveKey) bool { return key.Name == name })
}

func describeInactiveKey(cfg *config.Config, matches func(config.InactiveKey) bool) audit.LoginFailure {
	for _, key := range cfg.InactiveKeys {
		if matches(key) {
			return audit.LoginFailure{KeyName: key.Name, Reason: string(key.Status)}
		}
	}
	return audit.LoginFailure{Reason: unknownKeyReason}
}

// NewLoginError returns the error for failure. Only the holder of the key may receive it, since it names the key.
func NewLoginError(failure audit.LoginFailure) *Error {
	message := "Barge does not know this API key."
	switch status := config.KeyStatus(failure.Reason); {
	case status == config.KeyRevoked:
		message = "The API key " + failure.KeyName + " was revoked."
	case status == config.KeyExpired:
		message = "The API key " + failure.KeyName + " has expired."
	case status == config.KeyShadowed && failure.KeyName == config.DefaultKeyName:
		message = "This is the API key that Barge generated, which works only while no key is configured. " +
			"Use a key of the configuration, or add this one to it."
	case status == config.KeyShadowed:
		message = "The API key " + failure.KeyName + " does not work while the configuration has a key with that name."
	}
	return &Error{Status: http.StatusUnauthorized, Code: "invalid_api_key", Message: message}
}
