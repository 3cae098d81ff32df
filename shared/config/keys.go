package config

import (
	"regexp"
)

// DefaultKeyName is the name of a generated key and of BARGE_API_KEY. Either may exist in the gateway's process
// alone, although every process has the same configuration file.
const DefaultKeyName = "default"

const priorityLimit = 100

// Keys yields every key with the name of its workspace, which is empty for an admin key.
func (c *Config) Keys(yield func(workspace string, key Key) bool) {
	for name, workspace := range c.Workspaces {
		for _, key := range workspace.Keys {
			if !yield(name, key) {
				return
			}
		}
	}
	for _, key := range c.AdminKeys {
		if !yield("", key) {
			return
		}
	}
}

// FindKey returns the key called name, and its workspace.
func (c *Config) FindKey(name string) (workspace string, key Key, exists bool) {
	for workspace, key := range c.Keys {
		if key.Name == name {
			return workspace, key, true
		}
	}
	return "", Key{}, false
}

// FindKeyBySecret returns the key that has secret, and its workspace. It compares digests in constant time.
func (c *Config) FindKeyBySecret(secret string) (workspace string, key Key, exists bool) {
	digest := ComputeDigest(secret)
	for workspace, key := range c.Keys {
		if digest.Equal(key.Digest()) && secret != "" {
			return workspace, key, true
		}
	}
	return "", Key{}, false
}

// HasKeys reports whether any key is configured, an admin's included. Stored keys do not count.
func (c *Config) HasKeys() bool {
	for _, key := range c.Keys {
		if key.Hash == nil {
			return true
		}
	}
	return false
}

// WithDefaultKey returns a copy that also holds secret, as the key "default" of
// the workspace "default".
func (c *Config) WithDefaultKey(secret string) *Config {
	clone := c.cloneKeys()
	if clone.Workspaces[DefaultWorkspace] == nil {
		clone.Workspaces[DefaultWorkspace] = &Workspace{Name: DefaultWorkspace, hasDefaultPriority: true}
	}
	workspace := clone.Workspaces[DefaultWorkspace]
	workspace.Keys = append(workspace.Keys, Key{Name: DefaultKeyName, Secret: secret, ManagesKeys: !c.HasKeys()})
	clone.applyDefaultPriorities()
	return clone
}

// applyDefaultPriorities sets each unset max_priority: to priorityLimit for a sole workspace, and otherwise to 0, so
// that no workspace outranks another by default.
func (c *Config) applyDefaultPriorities() {
	for _, workspace := range c.Workspaces {
		if !workspace.hasDefaultPriority {
			continue
		}
		workspace.MaxPriority = 0
		if len(c.Workspaces) == 1 {
			workspace.MaxPriority = priorityLimit
		}
	}
}

func (l *loader) readWorkspaces(v value) {
	for _, m := range v.members() {
		w := &Workspace{Name: readSubjectName(m.name), hasDefaultPriority: true}
		if l.Workspaces[w.Name] != nil {
			m.name.failf("the name %s is taken", m.name.node.Value)
		}
		l.Workspaces[w.Name] = w
		fieldReaders{
			"budget_usd":         func(v value) { w.BudgetUSD = new(readDollars(v)) },
			"budget_period":      func(v value) { w.BudgetMonthly = readOneOf[string]("total", "month")(v) == "month" },
			"max_storage":        setField(&w.MaxStorage, readByteSize),
			"max_active_batches": setField(&w.MaxActiveBatches, readIntAtLeast(1)),
			"max_priority": func(v value) {
				w.MaxPriority = readIntBetween(-priorityLimit, priorityLimit)(v)
				w.hasDefaultPriority = false
			},
			"keys": setList(&w.Keys, l.readWorkspaceKey),
		}.read(m.value)
	}
}

func (l *loader) readWorkspaceKey(v value) Key {
	var models []string
	key := l.readKey(v, fieldReaders{"models": func(v value) {
		setList(&models, readNonEmpty)(v)
		if len(models) == 0 {
			v.failf("the list is empty; leave it out to allow every model")
		}
	}})
	key.Models = models
	return key
}

func (l *loader) readAdminKey(v value) Key { return l.readKey(v, fieldReaders{}) }

var keyNamePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.@-]{0,63}$`)

// IsKeyName reports whether name is valid for a key.
func IsKeyName(name string) bool { return keyNamePattern.MatchString(name) }

// IsWorkspaceName reports whether name is valid for a workspace.
func IsWorkspaceName(name string) bool { return subjectNamePattern.MatchString(name) }

func (l *loader) readKey(v value, known fieldReaders) (key Key) {
	known["name"] = setField(&key.Name, value.text)
	known["key"] = setField(&key.Secret, readWith(parseSecret))
	known["nats_account"] = setField(&key.NATSAccount, l.readNATSAccount)
	known.read(v)
	if !IsKeyName(key.Name) {
		v.failf("a key needs a name of up to 64 letters, digits and the signs - _ . @")
	}
	if key.Secret == "" {
		v.failf("key is missing or empty")
	}
	if first, isDuplicate := l.keyNames[key.Name]; isDuplicate {
		v.failf("the key on line %d has the same name", first.node.Line)
	}
	if first, isDuplicate := l.keySecrets[key.Secret]; isDuplicate {
		v.failf("the key on line %d has the same secret", first.node.Line)
	}
	l.keyNames[key.Name] = v
	l.keySecrets[key.Secret] = v
	return key
}
