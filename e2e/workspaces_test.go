package e2e_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

const (
	redKey, blueKey, adminKey = "red-key-0123456789", "blue-key-0123456789", "admin-key-0123456789"

	workspacesConfig = `
workspaces:
  red: {max_priority: 10, keys: [{name: red-ci, key: ` + redKey + `}]}
  blue: {keys: [{name: blue-ci, key: ` + blueKey + `}]}
admin_keys: [{name: oncall, key: ` + adminKey + `}]
`
)

type route struct{ method, path string }

// listRoutes reads the routes from /openapi.json, so that a new route is tested automatically. DELETE routes come
// last.
func listRoutes(t *testing.T, client *harness.Client) (all []route) {
	for path, methods := range client.DoOK(http.MethodGet, "/openapi.json", nil).Get("paths").Map() {
		for method := range methods.Map() {
			if strings.HasPrefix(path, "/v1/") {
				all = append(all, route{method: strings.ToUpper(method), path: path})
			}
		}
	}
	if len(all) < 30 {
		t.Fatalf("the document lists only %v", all)
	}
	slices.SortFunc(all, func(a, b route) int { return strings.Compare(b.method+b.path, a.method+a.path) })
	return all
}

// workspaceResources holds one resource of each kind that a workspace can own.
type workspaceResources struct {
	ids        []string
	deliveryID string
}

const privateText = "confidential"

func startWithResources(t *testing.T) (*harness.Server, workspaceResources) {
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(receiver.Close)
	_, server := startWithConfig(t, func(call fake.Call) fake.Reply {
		if strings.HasSuffix(call.Row, "-2") { // providers quote the prompt in their errors
			return fake.Error(400, "invalid_request_error", "cannot read "+call.Prompt)
		}
		return fake.Reply{}
	}, "", workspacesConfig, "webhooks: {allow_networks: [127.0.0.0/8]}")
	red := server.As(redKey)

	ids, file := generateNamedRows(privateText, 2)
	body := harness.NewBatch{InputFileID: red.Upload("rows.jsonl", file), WebhookURL: receiver.URL}
	batch := red.Check(red.Create(body).ID, "completed", ids)
	body.Cron = yearlyCron
	body.WebhookURL = ""
	const messageBatch = `{"requests":[{"custom_id":"a","params":{"model":"m","max_tokens":9,` +
		`"messages":[{"role":"user","content":"` + privateText + `"}]}}]}`
	messages := red.DoOK(http.MethodPost, "/v1/messages/batches", messageBatch).Get("id").Str
	red.AwaitStatus(messages, "completed")
	const newUpload = `{"bytes":9,"filename":"f","mime_type":"text/csv","purpose":"batch"}`
	upload := red.DoOK(http.MethodPost, "/v1/uploads", newUpload).Get("id").Str
	owned := workspaceResources{
		ids: []string{
			batch.ID,
			red.Create(body).ID,
			messages,
			upload,
			batch.InputFileID,
			batch.OutputFileID,
			batch.ErrorFileID,
		},
	}
	harness.WaitUntil(t, "a delivery", func() bool {
		owned.deliveryID = red.DoOK(http.MethodGet, "/v1/batches/"+batch.ID+"/deliveries", nil).Get("data.0.id").Str
		return owned.deliveryID != ""
	})
	return server, owned
}

var pathParameterPattern = regexp.MustCompile(`\{\w+\}`)

// callRoute calls a route for id, with a body that is valid for the route.
func (b workspaceResources) callRoute(t *testing.T, client *harness.Client, r route, id string) harness.Response {
	path := pathParameterPattern.ReplaceAllString(strings.Replace(r.path, "{delivery}", b.deliveryID, 1), id)
	switch {
	case strings.HasSuffix(path, "/events") && id == b.ids[1]: // a template's stream has no end
		response, err := client.Open(r.method, path, nil)
		harness.RequireNoError(t, err)
		response.Body.Close()
		return harness.Response{Status: response.StatusCode}
	case strings.HasSuffix(path, "/parts"):
		return client.With("Content-Type", "multipart/form-data; boundary=x").Do(r.method, path,
			"--x\r\nContent-Disposition: form-data; name=\"data\"; filename=\"p\"\r\n\r\nprompt\nx\n\r\n--x--\r\n")
	case strings.HasSuffix(path, "/complete"):
		return client.Do(r.method, path, `{"part_ids":["part_x"]}`)
	case r.method == http.MethodPatch:
		return client.Do(r.method, path, `{"priority":0}`)
	}
	return client.Do(r.method, path, nil)
}

func TestEveryRouteRequiresKey(t *testing.T) {
	t.Parallel()
	server, owned := startWithResources(t)
	for _, unauthorized := range []*harness.Client{server.With("Authorization", ""), server.As(redKey + "x")} {
		for _, r := range listRoutes(t, unauthorized) {
			harness.AssertEqual(
				t,
				fmt.Sprint(r),
				owned.callRoute(t, unauthorized, r, owned.ids[0]).Status,
				http.StatusUnauthorized,
			)
		}
		unauthorized.Get("/healthz")
	}
}

func TestNoRouteReachesAnotherWorkspace(t *testing.T) {
	t.Parallel()
	server, owned := startWithResources(t)
	red := server.As(redKey)
	blue := server.As(blueKey)
	assertRejected(t, tryCreate(blue, harness.NewBatch{InputFileID: owned.ids[4]}), http.StatusNotFound)
	harness.AssertEqual(t, "their usage", blue.DoOK(http.MethodGet, "/v1/usage", nil).Get("data.#").Int(), 0)
	for _, r := range listRoutes(t, blue) {
		if !pathParameterPattern.MatchString(r.path) {
			if r.method == http.MethodGet {
				for _, query := range []string{"", "?workspace=red"} {
					body := blue.Do(r.method, r.path+query, nil).Body
					if strings.Contains(body, `"rows"`) ||
						slices.ContainsFunc(owned.ids, func(id string) bool { return strings.Contains(body, id) }) {
						t.Errorf("%v%s shows %s", r, query, body)
					}
				}
			}
			continue
		}
		if strings.HasPrefix(r.path, "/v1/keys/") { // a workspace's key manages no keys, whatever their names
			harness.AssertEqual(t, fmt.Sprint(r), owned.callRoute(t, blue, r, "red-ci").Status, http.StatusForbidden)
			continue
		}
		for _, id := range owned.ids {
			harness.AssertEqual(t, fmt.Sprint(r, " on ", id), owned.callRoute(t, blue, r, id).Status, http.StatusNotFound)
		}
		// The 404 shows isolation only if the owner gets another status.
		isFoundByOwner := func(id string) bool { return owned.callRoute(t, red, r, id).Status != http.StatusNotFound }
		if !slices.ContainsFunc(owned.ids, isFoundByOwner) {
			t.Errorf("%v is 404 for the owner too; add its resource to workspaceResources", r)
		}
	}

	body := harness.Inline(harness.Model, "a")
	if red.With("Idempotency-Key", "k").Create(body).ID == blue.With("Idempotency-Key", "k").Create(body).ID {
		t.Error("an idempotency key reached across workspaces")
	}
}

func TestNoRouteShowsRowContentToAdmin(t *testing.T) {
	t.Parallel()
	server, owned := startWithResources(t)
	for _, r := range listRoutes(t, server.Client) {
		for _, id := range owned.ids {
			if response := owned.callRoute(t, server.As(adminKey), r, id); strings.Contains(response.Body, privateText) {
				t.Errorf("%v shows an admin %s", r, response)
				break
			}
		}
	}
}

func TestAdminControlsEveryWorkspace(t *testing.T) {
	t.Parallel()
	_, server := startWithConfig(t, fake.Always(unavailable), "", workspacesConfig)
	admin := server.As(adminKey)
	blue := server.As(blueKey)
	redID, _ := createBatch(server.As(redKey), "red", 20, 0)
	blueID, ids := createBatch(blue, "blue", 20, 0)

	harness.AssertEqualSlices(t, "batches", listIDs(admin, "/v1/batches"), []string{blueID, redID})
	harness.AssertEqualSlices(t, "one workspace's", listIDs(admin, "/v1/batches?workspace=red"), []string{redID})
	harness.AssertEqual(
		t,
		"owner",
		admin.AwaitWaiting(redID, "upstream_down").Get("[workspace,key_name]").Raw,
		`["red","red-ci"]`,
	)
	harness.AssertEqual(
		t,
		"state",
		admin.DoOK(http.MethodGet, "/v1/upstreams", nil).Get(`data.#(name=="main").state`).Str,
		"upstream_down",
	)
	assertRejected(t, blue.Do(http.MethodGet, "/v1/upstreams", nil), http.StatusForbidden)
	assertRejected(t, tryCreate(admin, harness.Inline(harness.Model, "a")), http.StatusForbidden)

	harness.AssertEqual(
		t,
		"a priority above the workspace's own limit",
		admin.Patch(blueID, `{"priority":50}`).Priority,
		50,
	)
	admin.Act(blueID, "pause")
	harness.AssertEqual(t, "reason", blue.Batch(blueID).Waiting.Reason, "paused")
	admin.Act(blueID, "cancel")
	blue.Check(blueID, "cancelled", ids)
}

func TestMaxPriorityLimitsWorkspace(t *testing.T) {
	t.Parallel()
	_, server := startWithConfig(t, fake.Always(hangingReply), "", workspacesConfig)
	for key, limit := range map[string]int{redKey: 10, blueKey: 0} {
		client := server.As(key)
		id, _ := createBatch(client, "row", 1, limit)
		body := harness.Inline(harness.Model, "a")
		body.Priority = limit + 1
		for _, response := range []harness.Response{
			tryCreate(client, body), client.Do(http.MethodPatch, "/v1/batches/"+id, fields{"priority": limit + 1}),
		} {
			assertRejected(t, response, http.StatusBadRequest, "priority", fmt.Sprint(limit))
		}
	}
}

func TestRoundRobinIsByWorkspaceThenBatch(t *testing.T) {
	t.Parallel()
	upstream, server := startWithConfig(
		t,
		fake.Always(fake.Reply{Delay: 20 * time.Millisecond}),
		"max_concurrency: 4",
		workspacesConfig,
	)
	for i := range 6 {
		createBatch(server.As(redKey), fmt.Sprint("red", i), 1000, 0)
	}
	id, ids := createBatch(server.As(blueKey), "blue", 150, 0)
	server.As(blueKey).CheckSucceeded(id, ids)
	if otherCount := countInterleavedCalls(upstream, "blue", 1, 150); otherCount < 75 || otherCount > 300 {
		t.Errorf("red's six batches got %d calls during 150 of blue, expected 75 to 300", otherCount)
	}
}
