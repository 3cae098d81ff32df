package panel

import (
	"encoding/json/v2"
	"net/http"

	"github.com/tidwall/pretty"

	"github.com/barge/barge/api-gateway/internal/httpapi"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
)

// batchSettings is the create request of a batch, without its pilot.
type batchSettings struct {
	Fields api.BatchFields `json:"fields"`
	// Params and Schema are JSON text and are absent from Fields, because the page would round their large numbers.
	Params string `json:"params"`
	Schema string `json:"schema"`
	// HasOptions is false if the options that made the rows are not stored. Fields then has no input.
	HasOptions    bool   `json:"has_options"`
	InputFilename string `json:"input_filename"`
}

// getSettings responds with the settings of a batch. Those of a retry are the original's.
func (h formHandlers) getSettings(c *httpapi.RequestContext) error {
	source, err := h.results.Open(c.Context, c.Caller, c.ID())
	if err != nil {
		return err
	}
	for source.Record.RetryOf != "" {
		parent, err := h.results.Open(c.Context, c.Caller, source.Record.RetryOf)
		if err != nil && api.AsError(err).Status == http.StatusNotFound {
			break
		}
		if err != nil {
			return err
		}
		source = parent
	}
	return c.Respond(buildSettings(source.Record))
}

func buildSettings(record *batch.Record) (*batchSettings, error) {
	settings := &batchSettings{HasOptions: record.Options != "", InputFilename: record.InputFilename}
	settings.Fields = api.BatchFields{
		Priority: record.Priority, CompletionWindow: record.CompletionWindow, Fallback: new(!record.NoFallback),
		Dedupe: record.Dedupe, Metadata: record.Metadata, WebhookURL: record.WebhookURL,
		ReuseBatchIDs: record.Reuse.BatchIDs,
	}
	fields := &settings.Fields
	if record.Proxy {
		fields.ExecutionMode = string(config.ModeProxy)
	}
	if schedule := record.Schedule; schedule != nil {
		fields.Cron = schedule.Cron
		fields.Timezone = schedule.Timezone
		fields.SkipIfRunning = schedule.SkipIfRunning
		fields.ReusePreviousRun = record.Reuse.PreviousRun
	}
	if !settings.HasOptions {
		for _, model := range record.Models[:min(len(record.Models), 1)] {
			fields.Model = model.Name
		}
		fields.ColumnPrefix = record.ColumnPrefix
		return settings, nil
	}
	if err := json.Unmarshal([]byte(record.Options), &fields.Options); err != nil {
		return nil, err
	}
	settings.Params = string(pretty.Pretty([]byte(fields.Params)))
	settings.Schema = string(pretty.Pretty([]byte(fields.Schema)))
	fields.Params = nil
	fields.Schema = nil
	fields.InputBatchID = record.InputBatchID
	if record.InputFilename != "" { // otherwise the input file has generated rows, to which the options were applied
		fields.InputFileID = record.InputFileID
	}
	return settings, nil
}
