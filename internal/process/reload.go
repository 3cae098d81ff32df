package process

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/barge/barge/internal/natsserver/accounts"
	"github.com/barge/barge/shared/audit"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/ids"
)

const reloadTimeout = 30 * time.Second

// Reload applies the configuration that load returns, without interrupting work.
func (p *Process) Reload(load func() (*config.Config, error)) error {
	p.reloadMutex.Lock()
	defer p.reloadMutex.Unlock()
	ctx := audit.WithOrigin(context.Background(), audit.Origin{RequestID: ids.Request.New(), Interface: audit.Process})
	cfg, err := load()
	if err == nil {
		err = p.applyFileConfig(ctx, cfg)
	}
	p.health.isReloadRejected.Store(err != nil)
	audit.LogChange(
		ctx,
		p.log,
		audit.Entry{Action: "config.reload", Details: []slog.Attr{slog.Bool("applied", err == nil)}},
	)
	return err
}

// applyFileConfig changes nothing if it returns an error.
func (p *Process) applyFileConfig(ctx context.Context, cfg *config.Config) (err error) {
	commitHTTP := func() {}
	commitNATS := func() {}
	if p.listener != nil {
		if commitHTTP, err = p.listener.tls.PrepareReload(cfg.TLS); err != nil {
			return err
		}
	}
	if p.natsURL != "" {
		if commitNATS, err = p.embeddedStore.Server.TLS.PrepareReload(cfg.NATS.TLS); err != nil {
			return err
		}
	}
	if err := p.ensureSubmitStreams(ctx, p.withGeneratedKey(cfg)); err != nil {
		return err
	}
	commitHTTP()
	commitNATS()
	p.updateConfig(func() {
		if !p.fileConfig.HasKeys() {
			p.warnOfShadowedKey(cfg)
		}
		p.fileConfig = cfg
	})
	return nil
}

func (p *Process) withGeneratedKey(cfg *config.Config) *config.Config {
	if p.keyInFile == "" {
		return cfg
	}
	if p.generatedKey == "" && !cfg.HasKeys() { // removing the last key must not revive a key of earlier runs
		return cfg
	}
	return cfg.WithGeneratedKey(p.keyInFile)
}

func (p *Process) warnOfShadowedKey(cfg *config.Config) {
	if _, _, isConfigured := cfg.FindKeyBySecret(p.keyInFile); p.keyInFile != "" && cfg.HasKeys() && !isConfigured {
		p.log.Warn(fmt.Sprintf("the generated API key in %[1]s no longer works, because a key is configured; "+
			`to keep it, add {name: default, key: "${file:%[1]s}"} to the keys of the workspace default`,
			p.directory.KeyFile()))
	}
}

// updateConfig calls change, which may modify fileConfig and storedKeys, and then applies their combination.
func (p *Process) updateConfig(change func()) {
	p.configMutex.Lock()
	defer p.configMutex.Unlock()
	change()
	now := time.Now()
	cfg := p.withGeneratedKey(p.fileConfig).WithStoredKeys(p.storedKeys, now)
	if p.embeddedStore != nil {
		p.embeddedStore.Tracker.AddWorkspaces(cfg)
		p.embeddedStore.Server.SetKeys(cfg)
	}
	p.config.Set(cfg)
	p.nextKeyExpiry = time.Time{}
	for _, key := range p.storedKeys {
		if key.ExpiresAt.After(now) && (p.nextKeyExpiry.IsZero() || key.ExpiresAt.Before(p.nextKeyExpiry)) {
			p.nextKeyExpiry = key.ExpiresAt
		}
	}
	p.keysChanged.Notify()
}

// ensureSubmitStreams creates the submit streams of cfg's workspaces, if clients can connect to NATS.
func (p *Process) ensureSubmitStreams(ctx context.Context, cfg *config.Config) error {
	if p.embeddedStore != nil && p.natsURL == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, reloadTimeout)
	defer cancel()
	return accounts.EnsureSubmitStreams(ctx, p.env.Bus, cfg)
}
