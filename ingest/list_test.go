package ingest_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/barge/barge/ingest"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/service"
	"github.com/barge/barge/shared/service/servicetest"
	"github.com/barge/barge/shared/store"
)

func startIngest(t *testing.T) *service.Env {
	t.Parallel()
	env := servicetest.NewEnv(t, config.Default())
	servicetest.Start(t, env, ingest.Run)
	return env
}

func storeEndedBatch(t *testing.T, env *service.Env, workspace, keyName string, metadata map[string]string) string {
	record := &batch.Record{
		ID: ids.Batch.New(), Workspace: workspace, Key: keyName, Status: batch.Completed, Metadata: metadata,
	}
	servicetest.Must(t, env.Store.Batches.Create(t.Context(), record.ID, record))
	return record.ID
}

// listAllPages follows the cursor, towards newer batches if request.Before is
// set, and returns the ids newest first.
func listAllPages(t *testing.T, env *service.Env, request api.ListBatchesRequest) (batchIDs []string) {
	for pageIndex := 0; ; pageIndex++ {
		page, err := api.ListBatches.Call(t.Context(), env.RPC, api.Caller{Workspace: "red"}, request)
		servicetest.Must(t, err)
		if pageIndex > 0 && len(page.Data) == 0 {
			t.Fatalf("has_more was true before an empty page of %+v", request)
		}
		var pageIDs []string
		for _, listed := range page.Data {
			pageIDs = append(pageIDs, listed.ID)
		}
		if request.Before != "" {
			batchIDs = slices.Concat(pageIDs, batchIDs)
		} else {
			batchIDs = slices.Concat(batchIDs, pageIDs)
		}
		switch {
		case !page.HasMore:
			return batchIDs
		case request.Before != "":
			request.Before = *page.FirstID
		default:
			request.After = *page.LastID
		}
	}
}

func TestFilteredPagesContainExactlyTheMatchingBatches(t *testing.T) {
	env := startIngest(t)
	random := rand.New(rand.NewPCG(1, 2))
	choose := func(values ...string) string { return values[random.IntN(len(values))] }
	generateMetadata := func() map[string]string {
		metadata := map[string]string{}
		for range random.IntN(3) {
			metadata[choose("a", "ab")] = choose("", "b")
		}
		return metadata
	}
	oldestID := ids.Batch.New()
	var records []batch.Record
	for range 50 {
		record := batch.Record{
			Workspace: choose("red", "red", "blue"), Key: choose("a", "b"), Metadata: generateMetadata(),
		}
		record.ID = storeEndedBatch(t, env, record.Workspace, record.Key, record.Metadata)
		records = append(records, record)
	}
	for range 20 {
		request := api.ListBatchesRequest{
			KeyName: choose("", "a", "b"), Metadata: generateMetadata(), Limit: new(1 + random.IntN(5)),
			Before: choose("", oldestID),
		}
		var expected []string
		for _, record := range slices.Backward(records) {
			matches := record.Workspace == "red" && (request.KeyName == "" || request.KeyName == record.Key)
			for name, value := range request.Metadata {
				stored, found := record.Metadata[name]
				matches = matches && found && stored == value
			}
			if matches {
				expected = append(expected, record.ID)
			}
		}
		if got := listAllPages(t, env, request); !slices.Equal(got, expected) {
			t.Errorf("%+v: got %v, expected %v", request, got, expected)
		}
	}
}

func TestFilterExcludesHashCollision(t *testing.T) {
	env := startIngest(t)
	metadataByHash := map[uint32]map[string]string{}
	for i := 0; ; i++ {
		metadata := map[string]string{"name": strconv.Itoa(i)}
		hash := store.HashLabels("", metadata)[0]
		if colliding := metadataByHash[hash]; colliding != nil {
			storeEndedBatch(t, env, "red", "a", colliding)
			expected := []string{storeEndedBatch(t, env, "red", "a", metadata)}
			got := listAllPages(t, env, api.ListBatchesRequest{Metadata: metadata, Limit: new(1)})
			if !slices.Equal(got, expected) {
				t.Errorf("got %v, expected %v", got, expected)
			}
			return
		}
		metadataByHash[hash] = metadata
	}
}

func TestFilterReadsOnlyMatchingRecords(t *testing.T) {
	env := startIngest(t)
	const batchCount = 100
	for i := range batchCount {
		storeEndedBatch(t, env, "red", "a", map[string]string{"name": fmt.Sprint(i)})
	}
	servicetest.Must(t, env.Store.Catalog.Sync(t.Context()))
	sentBefore := env.Bus.Conn.Stats().OutMsgs
	got := listAllPages(t, env, api.ListBatchesRequest{Metadata: map[string]string{"name": "0"}})
	sentCount := env.Bus.Conn.Stats().OutMsgs - sentBefore
	if len(got) != 1 || sentCount >= batchCount/2 {
		t.Errorf("listed %v with %d NATS messages, expected one batch and no read of the others", got, sentCount)
	}
}
