package panel

import (
	"github.com/barge/barge/api-gateway/internal/httpapi"
	"github.com/barge/barge/shared/access"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/buffer"
	"github.com/barge/barge/shared/rows"
	"github.com/barge/barge/shared/tabular"
)

// outline describes an input before its options are known.
type outline struct {
	Rows    int      `json:"rows"`
	Columns []string `json:"columns"`
	// BatchLines is true if the rows name their own models and have no columns to select.
	BatchLines bool `json:"batch_lines"`
	// Delimited is true for a table or a list of prompts, which may lack a header.
	Delimited bool `json:"delimited"`
	// Sheets names the sheets of a workbook that have data.
	Sheets []string `json:"sheets"`
}

// getFileOutline responds with the summary that was computed when a file was uploaded, or with that of the sheet in
// the query.
func (h formHandlers) getFileOutline(c *httpapi.RequestContext) error {
	file, err := access.ReadFile(c.Context, h.records, c.Caller, c.ID())
	if err != nil {
		return err
	}
	if file.Summary == nil {
		return api.BadParam("id", "The file %s was not uploaded for a batch.", file.ID)
	}
	summary := rows.Summary(*file.Summary)
	if sheet := c.HTTP.Query("sheet"); sheet != "" {
		in := rows.Input{Name: file.Name, Limits: c.Config.Get().Limits.Input, Scratch: h.scratch}
		in.Reserve = buffer.FromContext(c.Context)
		in.Options.Sheet = sheet
		summary, err = rows.Inspect(h.records.Blobs.Open(c.Context, file.Content, 0), in, nil)
		if err != nil {
			return api.AsError(err) // errors of other types are logged, and this one may quote the file
		}
	}
	return c.Respond(outline{
		Rows: summary.Rows, Columns: summary.Columns, BatchLines: len(summary.Models) > 0,
		Delimited: summary.Delimited, Sheets: file.Summary.Sheets,
	}, nil)
}

// getResultsOutline responds with the outline of a batch's results as the input of another.
func (h formHandlers) getResultsOutline(c *httpapi.RequestContext) error {
	parent, err := h.results.Open(c.Context, c.Caller, c.ID())
	if err != nil {
		return err
	}
	columns, err := parent.ListColumns(c.Context)
	return c.Respond(outline{Rows: parent.Record.Total, Columns: tabular.ListNames(columns)}, err)
}
