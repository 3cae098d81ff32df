package panel

import (
	"strings"
	"testing"
	"time"

	"github.com/barge/barge/shared/config"
)

var (
	member = config.Key{Name: "ci", Secret: "the-secret"}
	admin  = config.Key{Name: "oncall", Secret: "another-secret"}
	now    = time.Unix(1000, 0)
)

func newConfigWithKeys(keys ...config.Key) *config.Config {
	return &config.Config{Workspaces: map[string]*config.Workspace{"team": {Keys: keys}}, AdminKeys: []config.Key{admin}}
}

func newToken(key config.Key, expiry int64) string { return formatToken(key.Name, key.Secret, expiry) }

func TestVerifyToken(t *testing.T) {
	token := newToken(member, 1001)
	stored := config.Key{Name: "ci", Hash: new(config.HashSecret(member.Secret))}
	for name, c := range map[string]struct {
		cfg      *config.Config
		token    string
		expected string
	}{
		"as signed":             {newConfigWithKeys(member), token, "ci"},
		"of an admin":           {newConfigWithKeys(member), newToken(admin, 1001), "oncall"},
		"of a stored key":       {newConfigWithKeys(stored), token, "ci"},
		"signed with no secret": {newConfigWithKeys(stored), newToken(stored, 1001), ""},
		"expired":               {newConfigWithKeys(member), newToken(member, 1000), ""},
		"expiry extended":       {newConfigWithKeys(member), strings.Replace(token, ":1001:", ":9001:", 1), ""},
		"renamed":               {newConfigWithKeys(member), strings.Replace(token, "ci:", "oncall:", 1), ""},
		"truncated":             {newConfigWithKeys(member), token[:len(token)-1], ""},
		"key replaced":          {newConfigWithKeys(config.Key{Name: "ci", Secret: "new"}), token, ""},
		"key removed":           {newConfigWithKeys(), token, ""},
		"signed with nothing":   {newConfigWithKeys(member), newToken(config.Key{}, 1001), ""},
	} {
		_, key, valid := parseToken(c.token).verify(c.cfg, now)
		if valid != (c.expected != "") || valid && key.Name != c.expected {
			t.Errorf("%s: got %q, %v; expected %q", name, key.Name, valid, c.expected)
		}
	}
}

func FuzzToken(f *testing.F) {
	f.Add(newToken(member, 1001))
	f.Add(strings.Replace(newToken(member, 1001), ":", ":+", 1))
	f.Fuzz(func(t *testing.T, token string) {
		_, _, valid := parseToken(token).verify(newConfigWithKeys(member), now)
		if valid != (token == newToken(member, 1001)) {
			t.Errorf("%q is valid: %v", token, valid)
		}
	})
}
