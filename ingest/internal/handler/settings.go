package handler

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"unicode/utf8"

	"github.com/barge/barge/shared/admission"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/rows"
)

// OpenAI's bounds on metadata.
const (
	maxMetadataPairs       = 16
	maxMetadataKeyLength   = 64
	maxMetadataValueLength = 512
)

// anthropicWindow is the deadline of every batch in Anthropic's API.
const anthropicWindow = "24h"

// maxStoredOptionsBytes bounds batch.Input.Options, since a record is rewritten with each step of its progress.
const maxStoredOptionsBytes = 64 << 10

// parseFields rejects an unknown field, since a misspelt
// "priority" or "params" would otherwise change what the user pays for.
func parseFields(data []byte) (*api.BatchFields, error) {
	fields := &api.BatchFields{}
	return fields, api.Decode(data, fields, json.RejectUnknownMembers(true))
}

// encodeOptions returns the value of batch.Input.Options. It keeps the escapes in params and schema, on which the hash
// of each request depends. Invalid JSON in them is left for rows.Read to report.
func encodeOptions(options rows.Options) string {
	encoded, err := json.Marshal(options, jsontext.PreserveRawStrings(true))
	if err != nil || len(encoded) > maxStoredOptionsBytes {
		return ""
	}
	return string(encoded)
}

func parseSettings(
	cfg *config.Config, caller api.Caller, fields *api.BatchFields, anthropic *api.AnthropicHeaders,
) (settings batch.Settings, err error) {
	settings = batch.Settings{
		Priority:         fields.Priority,
		CompletionWindow: fields.CompletionWindow,
		NoFallback:       fields.Fallback != nil && !*fields.Fallback,
		Proxy:            fields.ExecutionMode == string(config.ModeProxy),
		Dedupe:           fields.Dedupe,
		Metadata:         fields.Metadata,
		WebhookURL:       cmp.Or(fields.WebhookURL, fields.WebhookURLCamel),
	}
	if anthropic != nil {
		settings.AnthropicVersion = anthropic.Version
		settings.AnthropicBeta = anthropic.Beta
		settings.CompletionWindow = cmp.Or(settings.CompletionWindow, anthropicWindow)
	}
	if fields.ExecutionMode != "" && !settings.Proxy {
		return settings, api.BadParam("execution_mode",
			"A batch can only ask for the execution_mode proxy; otherwise its upstreams' mode applies. Got %.40q.",
			fields.ExecutionMode)
	}
	if settings.Priority != 0 {
		err = checkPriority(cfg, caller, settings.Priority)
	}
	if err == nil && settings.CompletionWindow != "" {
		settings.CompletionWindow, err = admission.ResolveWindow(cfg, settings.CompletionWindow)
	}
	if err == nil {
		settings.OutputTTLSeconds, err = parseFileTTL("output_expires_after", fields.OutputExpiresAfter)
	}
	return settings, cmp.Or(err, checkMetadata(settings.Metadata))
}

func checkPriority(cfg *config.Config, caller api.Caller, priority int) error {
	if priority < -batch.MaxPriority || priority > batch.MaxPriority {
		return api.BadParam("priority",
			"priority must be from %d to %d; got %d.", -batch.MaxPriority, batch.MaxPriority, priority)
	}
	if maxPriority := admission.GetMaxPriority(cfg, caller); priority > maxPriority {
		return api.BadParam("priority",
			"The workspace %s may use a priority of at most %d (max_priority); got %d.",
			caller.Workspace, maxPriority, priority)
	}
	return nil
}

func checkMetadata(metadata map[string]string) error {
	if len(metadata) > maxMetadataPairs {
		return api.BadParam("metadata", "metadata may have at most %d pairs; got %d.", maxMetadataPairs, len(metadata))
	}
	for key, value := range metadata {
		if utf8.RuneCountInString(key) > maxMetadataKeyLength || utf8.RuneCountInString(value) > maxMetadataValueLength {
			return api.BadParam("metadata", "In metadata, a key may have %d characters and a value %d; %.70q has more.",
				maxMetadataKeyLength, maxMetadataValueLength, key)
		}
	}
	return nil
}
