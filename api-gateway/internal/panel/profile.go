package panel

import (
	"maps"
	"slices"
	"strings"

	"github.com/barge/barge/api-gateway/internal/httpapi"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/rows"
)

// profile describes the signed-in key and the options that it may use.
type profile struct {
	Key         string   `json:"key_name"`
	Admin       bool     `json:"admin"`
	ManagesKeys bool     `json:"manages_keys"`
	Workspace   string   `json:"workspace"`
	Workspaces  []string `json:"workspaces"` // for a key that manages keys
	MaxPriority int      `json:"max_priority"`
	Models      []string `json:"models"`
	MoreModels  bool     `json:"more_models"` // a route pattern accepts names that are not in Models
	Endpoints   []string `json:"endpoints"`
}

func getSession(c *httpapi.RequestContext) error {
	return c.Respond(buildProfile(c.Config.Get(), c.Caller), nil)
}

func buildProfile(cfg *config.Config, caller api.Caller) profile {
	p := profile{
		Key:         caller.Key,
		Admin:       caller.Admin,
		ManagesKeys: caller.CheckKeyManager() == nil,
		Workspace:   caller.Workspace,
		MaxPriority: batch.MaxPriority,
		Endpoints:   rows.Endpoints,
	}
	if p.ManagesKeys {
		p.Workspaces = slices.Sorted(maps.Keys(cfg.Workspaces))
	}
	if workspace := cfg.Workspaces[caller.Workspace]; workspace != nil {
		p.MaxPriority = workspace.MaxPriority
	}
	var names []string
	for _, model := range cfg.Models {
		names = append(names, model.Name)
	}
	for _, name := range slices.Concat(names, caller.Models, []string{config.Echo}) {
		_, routed := cfg.Route(name)
		switch {
		case strings.Contains(name, "*"):
			p.MoreModels = p.MoreModels || len(caller.Models) == 0 || slices.Contains(caller.Models, name)
		case routed && config.Allows(caller.Models, name) && !slices.Contains(p.Models, name):
			p.Models = append(p.Models, name)
		}
	}
	return p
}
