package config

import (
	"testing"
	"time"
)

func TestWithStoredKeys(t *testing.T) {
	now := time.Unix(1000, 0)
	base := Default().WithDefaultKey("owner")
	keys := []StoredKey{
		{Name: "active", Workspace: DefaultWorkspace, ExpiresAt: now.Add(1)},
		{Name: "expired", Workspace: "lab", ExpiresAt: now},
		{Name: "revoked", RevokedAt: now.Add(time.Hour)}, // by a process whose clock is ahead
		{Name: DefaultKeyName},
	}
	for i := range keys {
		keys[i].Hash = HashSecret(keys[i].Name)
	}
	c := base.WithStoredKeys(keys, now)
	for _, key := range keys {
		_, _, isAccepted := c.FindKeyBySecret(key.Name)
		assertEqual(t, key.Name+" is accepted", isAccepted, key.Name == "active")
	}
	assertEqual(t, "the count of inactive keys", len(c.InactiveKeys), 3)
	assertEqual(t, "the owner's max_priority", c.Workspaces[DefaultWorkspace].MaxPriority, priorityLimit)
	assertEqual(t, "a new workspace's max_priority", c.Workspaces["lab"].MaxPriority, 0)
	assertEqual(t, "the keys of the original", len(base.Workspaces[DefaultWorkspace].Keys), 1)
	assertEqual(t, "stored keys count as configured", Default().WithStoredKeys(keys, now).HasKeys(), false)
}

func TestDefaultKeyManagesKeysOnlyIfAlone(t *testing.T) {
	for text, expected := range map[string]bool{"": true, "workspaces: {a: {keys: [{name: a, key: a}]}}": false} {
		_, key, _ := mustLoad(t, text, "", environment{"BARGE_API_KEY": "k"}).FindKey(DefaultKeyName)
		assertEqual(t, "ManagesKeys with the file "+text, key.ManagesKeys, expected)
	}
}
