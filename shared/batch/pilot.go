package batch

// Pilot describes the input of which a batch runs only a sample.
type Pilot struct {
	TotalRows int          `json:"total_rows"`
	Models    []PilotModel `json:"models"`
}

// PilotModel compares the sampled rows of one model with all its rows that would make a call.
type PilotModel struct {
	Name   string    `json:"name"`
	All    RowVolume `json:"all"`
	Sample RowVolume `json:"sample"`
	// Price is nil if the model has none.
	Price *PilotPrice `json:"price,omitzero"`
}

// RowVolume is a number of rows, and the size of their request bodies.
type RowVolume struct {
	Rows  int   `json:"rows"`
	Bytes int64 `json:"bytes"`
}

// PilotPrice is a model's list price when the sample was drawn. It divides a cost between input and output.
type PilotPrice struct {
	Input  float64 `json:"input"`
	Output float64 `json:"output"`
}
