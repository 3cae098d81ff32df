package upstream

import (
	"bytes"
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/protocol"
)

// Servers that need no API key are configured with a placeholder such as "none"
// or "ollama". Redacting so short a secret would corrupt unrelated text.
const (
	minSecretLengthInError = 7
	minSecretLengthInID    = 12
)

// secretList has the longest secret first, since one may contain another.
type secretList []string

// listSecrets returns the API key, the passwords in URLs and the header values of settings, also as JSON escapes them.
func listSecrets(settings *config.Upstream) secretList {
	secrets := secretList{settings.APIKey}
	for _, text := range settings.BaseURLs {
		if baseURL, err := url.Parse(text); err == nil {
			password, _ := baseURL.User.Password()
			secrets = append(secrets, password)
		}
	}
	for name := range settings.Headers {
		value := settings.Headers.Get(name)
		_, credentials, _ := strings.Cut(value, " ") // after a scheme such as Bearer
		secrets = append(secrets, value, credentials)
	}
	for _, secret := range secrets {
		quoted := protocol.Quote(secret)
		secrets = append(secrets, quoted[1:len(quoted)-1])
	}
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	return slices.Compact(secrets)
}

// redact replaces each secret of at least minLength bytes in text.
func (c *Client) redact(text []byte, minLength int) []byte {
	for _, secret := range c.secrets {
		if len(secret) >= minLength && bytes.Contains(text, []byte(secret)) {
			text = bytes.ReplaceAll(text, []byte(secret), []byte("[redacted]"))
		}
	}
	return text
}
