package batch

// ModelUse counts the rows that request a model.
type ModelUse struct {
	Name      string `json:"name"`
	FirstLine int    `json:"first_line"`
	Rows      int    `json:"rows"`
}

// InputSummary is the stored form of rows.Summary, which converts to it.
type InputSummary struct {
	Rows     int        `json:"rows"`
	Endpoint string     `json:"endpoint,omitzero"` // "" if no line names one
	Models   []ModelUse `json:"models,omitzero"`   // in order of first use
	Columns  []string   `json:"columns,omitzero"`  // the members of the rows' sources
	// ColumnTypes has the types that a Parquet file or a workbook declares.
	ColumnTypes ColumnTypes `json:"column_types,omitzero"`
	// Sheets names the visible sheets of a workbook that have data.
	Sheets []string `json:"sheets,omitzero"`
	// Delimited is true for a table or a list of prompts, and false for JSONL.
	Delimited bool `json:"delimited,omitzero"`
	// SkippedRows counts the rows, among Rows, whose Line is Skipped.
	SkippedRows int `json:"skipped_rows,omitzero"`
	// Verbatim is true if the unmodified input is these batch lines in UTF-8,
	// with no BOM, among lines of nothing but spaces, tabs and CRs.
	Verbatim bool  `json:"verbatim,omitzero"`
	Bytes    int64 `json:"bytes"` // read from the input
}
