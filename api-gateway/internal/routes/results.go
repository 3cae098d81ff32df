package routes

import (
	"io"
	"net/http"
	"reflect"

	"github.com/barge/barge/api-gateway/internal/httpapi"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/export"
)

// resultHandlers download results through an export.Source.
type resultHandlers struct{ results *export.Source }

func newResultGroup(results *export.Source) httpapi.Group {
	h := resultHandlers{results: results}
	return httpapi.Group{Name: "Results", Routes: []httpapi.Route{
		{
			Method:  http.MethodGet,
			Path:    "/v1/batches/{id}/results",
			Name:    "getResults",
			Summary: "Download the finished rows in input order, at any time",
			Params: []httpapi.Param{
				httpapi.Query[string]("format", "One of "+export.ListFormatNames()+". The default is jsonl."),
				httpapi.Query[bool]("retries", "Gives each failed row its result from the batch's retries."),
				httpapi.RangeParam,
			},
			Response: httpapi.Content{
				httpapi.MediaJSONL:       reflect.TypeFor[resultLine](),
				export.Parquet.MediaType: reflect.TypeFor[string](),
				export.XLSX.MediaType:    reflect.TypeFor[string](),
				export.CSV.MediaType:     reflect.TypeFor[string](),
			},
			Handle: h.getResults,
		},
		{
			Method:   http.MethodGet,
			Path:     "/v1/batches/{id}/dead-letters",
			Name:     "getDeadLetters",
			Summary:  "Download the rows that failed for good, with their requests",
			Params:   []httpapi.Param{httpapi.RangeParam},
			Response: httpapi.Media[deadLetter](httpapi.MediaJSONL),
			Handle:   h.getDeadLetters,
		},
	}}
}

func (h resultHandlers) getResults(c *httpapi.RequestContext) error {
	withRetries, err := c.QueryBool("retries")
	if err != nil {
		return err
	}
	formatName := c.HTTP.Query("format", export.JSONL.Name)
	format := export.FindFormat(formatName)
	if format == nil {
		return api.BadParam("format", "format must be one of %s; got %.40q.", export.ListFormatNames(), formatName)
	}
	source, err := h.results.Open(c.Context, c.Caller, getBatchID(c))
	if err != nil {
		return err
	}
	lines := source.Results(c.Context, 1)
	if withRetries {
		lines = source.Merged(c.Context)
	}
	write := func(w io.Writer) error { return source.Write(c.Context, w, format, lines) }
	name := buildFileStem(source.Record) + "_results" + format.Extension
	if source.Record.Status.HasEnded() && !withRetries {
		return c.DownloadRepeatable(name, format.MediaType, write)
	}
	return c.Download(name, format.MediaType, httpapi.UnknownSize, write)
}

func (h resultHandlers) getDeadLetters(c *httpapi.RequestContext) error {
	source, err := h.results.Open(c.Context, c.Caller, getBatchID(c))
	if err != nil {
		return err
	}
	name := buildFileStem(source.Record) + "_dead_letters"
	return downloadLines(c, source.Record.Status, name, source.DeadLetters(c.Context, 1))
}

// downloadLines responds with lines of a batch that has status.
func downloadLines(c *httpapi.RequestContext, status batch.Status, name string, lines export.Lines) error {
	write := func(w io.Writer) error { return export.WriteJSONL(w, lines) }
	if status.HasEnded() {
		return c.DownloadRepeatable(name+".jsonl", httpapi.MediaJSONL, write)
	}
	return c.Download(name+".jsonl", httpapi.MediaJSONL, httpapi.UnknownSize, write)
}
