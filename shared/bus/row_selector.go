package bus

// RowSelector selects all rows of Batch, its rows for Model, or the rows of every batch for Model on Endpoint.
type RowSelector struct {
	Batch    string `json:"batch,omitzero"`
	Model    string `json:"model,omitzero"` // as the rows name it
	Endpoint string `json:"endpoint,omitzero"`
}

// RowSet is the rows that some selectors select.
type RowSet map[RowSelector]bool

// NewRowSet returns the rows that any of selectors selects.
func NewRowSet(selectors []RowSelector) RowSet {
	set := make(RowSet, len(selectors))
	for _, selector := range selectors {
		set[selector] = true
	}
	return set
}

// Contains reports whether s has the rows for model in a batch on endpoint.
func (s RowSet) Contains(batchID, model, endpoint string) bool {
	return s[RowSelector{Batch: batchID}] || s[RowSelector{Batch: batchID, Model: model}] ||
		s[RowSelector{Model: model, Endpoint: endpoint}]
}
