package provider

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

type file struct {
	ID      string `json:"id"`
	Name    string `json:"filename"`
	Purpose string `json:"purpose"`
	content []byte
}

type validationError struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	Line    int    `json:"line,omitempty"`
}

func (p *Provider) registerOpenAIRoutes(mux *http.ServeMux) {
	p.handleStep(mux, "POST /v1/files", Upload, p.handleUpload)
	p.handleStep(mux, "GET /v1/files", List, func(w http.ResponseWriter, _ *http.Request) {
		response := page[*file]{Data: []*file{}}
		p.withLock(func() {
			for _, f := range p.files {
				response.Data = append(response.Data, f)
			}
		})
		writeJSON(w, response)
	})
	p.handleStep(
		mux,
		"GET /v1/files/{id}/content",
		Download,
		p.withFile(func(w http.ResponseWriter, f *file) { _, _ = w.Write(f.content) }),
	)
	p.handleStep(mux, "DELETE /v1/files/{id}", Delete, p.withFile(func(w http.ResponseWriter, f *file) {
		p.withLock(func() { delete(p.files, f.ID) })
		writeJSON(w, f)
	}))
	p.handleStep(mux, "POST /v1/batches", Create, p.createOpenAI)
	p.handleStep(mux, "GET /v1/batches", List, newListHandler(p, toOpenAIBatch))
	p.handleStep(
		mux,
		"GET /v1/batches/{id}",
		Poll,
		p.withBatch(func(w http.ResponseWriter, b *Batch) { writeJSON(w, toOpenAIBatch(b)) }),
	)
	p.handleStep(mux, "POST /v1/batches/{id}/cancel", Cancel, p.withBatch(func(w http.ResponseWriter, b *Batch) {
		if b.cancel(w) {
			writeJSON(w, toOpenAIBatch(b))
		}
	}))
}

func (p *Provider) getFile(id string) *file {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.files[id]
}

func (p *Provider) withFile(handle func(http.ResponseWriter, *file)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if f := p.getFile(r.PathValue("id")); f != nil {
			handle(w, f)
		} else {
			writeError(w, http.StatusNotFound, "not_found", "No such file.")
		}
	}
}

func (p *Provider) addFile(name, purpose string, content []byte) (id string) {
	if len(content) > 0 {
		id = p.newID("file-")
		p.files[id] = &file{ID: id, Name: name, Purpose: purpose, content: content}
	}
	return id
}

func (p *Provider) handleUpload(w http.ResponseWriter, r *http.Request) {
	const inMemory = 256 << 20
	err := r.ParseMultipartForm(inMemory)
	part, header, formErr := r.FormFile("file")
	if err != nil || formErr != nil || r.FormValue("purpose") != "batch" || !strings.HasSuffix(header.Filename, ".jsonl") {
		writeError(w, http.StatusBadRequest, "invalid_file", "Send a .jsonl file with the purpose batch.")
		return
	}
	content := make([]byte, header.Size)
	_, _ = io.ReadFull(part, content) // it is in memory
	p.withLock(func() {
		if r.FormValue("expires_after.seconds") != "" && r.FormValue("expires_after.anchor") == "created_at" {
			p.stats.ExpiringUploads++
		}
		writeJSON(w, p.files[p.addFile(header.Filename, "batch", content)])
	})
}

func (p *Provider) createOpenAI(w http.ResponseWriter, r *http.Request) {
	var params struct {
		File     string            `json:"input_file_id"`
		Endpoint string            `json:"endpoint"`
		Window   string            `json:"completion_window"`
		Metadata map[string]string `json:"metadata"`
	}
	err := json.NewDecoder(r.Body).Decode(&params)
	input := p.getFile(params.File)
	if err != nil || input == nil || params.Window != "24h" {
		writeError(w, http.StatusBadRequest, "invalid_request", "Name a file, and the window 24h.")
		return
	}
	b := &Batch{Header: r.Header, endpoint: params.Endpoint, inputFile: params.File, metadata: params.Metadata}
	errorCode := b.parseInput(string(input.content))
	if len(b.Rows) > cmp.Or(p.MaxRows, 50_000) || len(input.content) > cmp.Or(p.MaxBytes, 200_000_000) {
		errorCode = "too_many_tasks"
	}
	for i := 0; i < len(b.Rows) && p.Reject != nil; i++ {
		if code, namesLine := p.Reject(b.Rows[i]); code != "" && namesLine {
			b.validationErrors = append(b.validationErrors, validationError{
				Code:    code,
				Message: "This row is not allowed.",
				Line:    i + 1,
			})
		} else if code != "" {
			b.validationErrors = []validationError{{Code: code, Message: "A row is not allowed."}}
		}
	}
	p.withLock(func() {
		_, tokens := p.countQueued(b.Model)
		if errorCode != "" {
			p.stats.OverLimit++
			b.validationErrors = []validationError{{Code: errorCode, Message: "The file breaks a rule."}}
		} else if p.MaxQueuedTokens > 0 && tokens+b.tokens > p.MaxQueuedTokens {
			p.stats.Rejected++
			b.validationErrors = []validationError{
				{Code: "token_limit_exceeded", Message: "Enqueued token limit reached for " + b.Model + "."},
			}
		}
		b.ID = p.newID("batch_")
		p.startBatch(b)
		writeJSON(w, openAIBatch{ID: b.ID, Status: "validating", CreatedAt: b.createdAt.Unix()})
	})
}

// parseInput adds the rows of input, and returns the error code of a rule that it violates, or "".
func (b *Batch) parseInput(input string) (errorCode string) {
	inputs := 0
	for line := range strings.Lines(input) {
		row := gjson.Parse(line)
		body := row.Get("body")
		model := body.Get("model").Str
		b.Model = cmp.Or(b.Model, model)
		switch {
		case !gjson.Valid(line) || row.Get("method").Str != http.MethodPost:
			errorCode = "invalid_json_line"
		case row.Get("url").Str != b.endpoint:
			errorCode = "url_mismatch"
		case model != b.Model:
			errorCode = "mismatched_model"
		case strings.HasSuffix(b.endpoint, "/embeddings"):
			inputs += len(body.Get("input").Array())
		}
		b.addRow(row.Get("custom_id").Str, body.Raw)
	}
	if inputs > 50_000 {
		return "too_many_embedding_inputs"
	} else if b.hasDuplicateID() {
		return "duplicate_custom_id"
	}
	return errorCode
}

type openAIBatch struct {
	ID         string                 `json:"id"`
	Status     string                 `json:"status"`
	CreatedAt  int64                  `json:"created_at"`
	OutputFile *string                `json:"output_file_id"`
	ErrorFile  *string                `json:"error_file_id"`
	Metadata   map[string]string      `json:"metadata"`
	Errors     *page[validationError] `json:"errors"`
	Counts     struct {
		Total     int `json:"total"`
		Completed int `json:"completed"`
	} `json:"request_counts"`
}

func toOpenAIBatch(b *Batch) openAIBatch {
	response := openAIBatch{ID: b.ID, Status: b.Status, CreatedAt: b.createdAt.Unix(), Metadata: b.metadata}
	response.Counts.Total = len(b.Rows)
	response.Counts.Completed = b.succeeded
	if b.outputFile != "" {
		response.OutputFile = new(b.outputFile)
	}
	if b.errorFile != "" {
		response.ErrorFile = new(b.errorFile)
	}
	if b.validationErrors != nil {
		response.Errors = &page[validationError]{Data: b.validationErrors}
	}
	return response
}

func (b *Batch) formatResultLine(id string, status int, body string) string {
	if b.isAnthropic {
		return formatAnthropicLine(id, status, body)
	}
	return `{"id":"batch_req_1","custom_id":"` + id + `","response":{"status_code":` + strconv.Itoa(status) +
		`,"request_id":"req_1","body":` + body + `},"error":null}` + "\n"
}

func (b *Batch) formatNotRunLine(id, openAICode, anthropicType string) string {
	if b.isAnthropic {
		return `{"custom_id":"` + id + `","result":{"type":"` + anthropicType + `"}}` + "\n"
	}
	return `{"id":"batch_req_1","custom_id":"` + id + `","response":null,"error":{"code":"` + openAICode +
		`","message":"It was not run."}}` + "\n"
}
