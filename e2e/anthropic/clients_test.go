package anthropic_test

import (
	"net/http"
	"testing"

	"github.com/barge/barge/e2e/harness"
)

// A client without an official SDK, such as Vercel's AI SDK, fetches results_url as it is.
func TestThirdPartyClientsDownloadAndResumeResults(t *testing.T) {
	f := newFixture(t, "")
	ids := harness.IDs("r", 3)
	id := f.createBatch(newBatchParams(claude, ids...)).ID
	f.checkSucceeded(id, ids)
	resultsURL := f.barge.DoOK(http.MethodGet, "/v1/messages/batches/"+id, nil).Get("results_url").Str

	client := harness.NewClient(t, "", harness.Key)
	// LiteLLM downloads the results as a file with the batch's id.
	fileContent := f.barge.With("anthropic-version", "2023-06-01").Get("/v1/files/" + id + "/content")
	harness.AssertEqual(f, "the file's content", fileContent, client.Get(resultsURL))

	urls := []string{resultsURL}
	for _, format := range []string{"jsonl", "csv", "parquet", "xlsx"} {
		urls = append(urls, f.barge.URL+"/v1/batches/"+id+"/results?format="+format)
	}
	for _, url := range urls {
		content := client.Get(url)
		for byteRange, expected := range map[string]string{"10-49": content[10:50], "50-": content[50:]} {
			response := client.With("Range", "bytes="+byteRange).Do(http.MethodGet, url, nil)
			harness.AssertEqual(f, "the status of "+url, response.Status, http.StatusPartialContent)
			harness.AssertEqual(f, "bytes "+byteRange+" of "+url, response.Body, expected)
		}
	}
}
