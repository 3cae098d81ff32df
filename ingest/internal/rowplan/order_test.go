package rowplan_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/barge/barge/ingest/internal/rowplan"
)

// generateText is deterministic in seed. Texts of different seeds share no prefix.
func generateText(seed, bytes int) string {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	var b strings.Builder
	for b.Len() < bytes {
		fmt.Fprintf(&b, "%x ", random.Uint32())
	}
	return b.String()[:bytes]
}

func buildKeys(bodies []string) *rowplan.Keys {
	keys := rowplan.NewKeys(len(bodies), int64(len(strings.Join(bodies, ""))))
	for _, body := range bodies {
		keys.Add([]byte(body))
	}
	return keys
}

// layouts are request bodies with a preamble that all rows share, a document and a question.
var layouts = map[string]string{
	"system prompt": `{"model":"m","messages":[` +
		`{"role":"system","content":"%[1]s%[2]s"},{"role":"user","content":"%[3]s"}]}`,
	"earlier turns": `{"model":"m","messages":[{"role":"user","content":"%[1]s"},` +
		`{"role":"assistant","content":"%[2]s"},{"role":"user","content":"%[3]s"}]}`,
	"start of the text": `{"user":"%[3]s","model":"m","messages":[{"role":"user","content":"%[1]s%[2]s%[3]s"}]}`,
	"blocks": `{"system":[{"type":"text","text":"%[1]s"}],` +
		`"messages":[{"role":"user","content":[{"text":"%[2]s"},{"text":"%[3]s"}]}]}`,
	"instructions":      `{"input":"%[3]s","instructions":"%[1]s%[2]s"}`,
	"system comes last": `{"messages":[{"role":"user","content":"%[3]s"}],"model":"m","system":"%[1]s%[2]s"}`,
}

func TestRowsAreGroupedByDocumentInOrderOfFirstUse(t *testing.T) {
	for name, layout := range layouts {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			preamble := generateText(-1, rapid.SampledFrom([]int{0, 100, 5000}).Draw(t, "preamble"))
			extraIDs := rapid.SliceOfN(rapid.IntRange(0, 5), 0, 20).Draw(t, "documents")
			documentIDs := append([]int{0, 1, 2, 0, 1, 2, 0, 1, 2}, extraIDs...)
			var bodies []string
			var expected []int32
			for i, document := range documentIDs {
				bodies = append(bodies, fmt.Sprintf(layout, preamble, generateText(document, 1200), generateText(1000+i, 60)))
				expected = append(expected, int32(i+1))
			}
			firstUse := func(row int32) int { return slices.Index(documentIDs, documentIDs[row-1]) }
			slices.SortStableFunc(expected, func(a, b int32) int { return firstUse(a) - firstUse(b) })
			if actual := buildKeys(bodies).ComputeOrder().Rows; !slices.Equal(actual, expected) {
				t.Fatalf("order %v, expected %v", actual, expected)
			}
		}))
	}
}

func TestInputOrderIsKeptWithoutGain(t *testing.T) {
	for name, prompt := range map[string]func(row int) string{
		"nothing shared":      func(row int) string { return generateText(row, 2000) },
		"one system prompt":   func(row int) string { return generateText(-1, 3000) + generateText(row, 500) },
		"only short prefixes": func(row int) string { return generateText(-1-row%3, 300) + generateText(row, 500) },
		"already grouped":     func(row int) string { return generateText(-1-row/10, 2000) + generateText(row, 50) },
	} {
		var bodies []string
		for row := range 100 {
			bodies = append(bodies, fmt.Sprintf(`{"model":"m","prompt":%q}`, prompt(row)))
		}
		if actual := buildKeys(bodies).ComputeOrder().Rows; actual != nil {
			t.Errorf("%s: the rows were reordered: %v", name, actual)
		}
	}
}

func TestPrefixKeysMarkTheLevelThatSavesMost(t *testing.T) {
	for name, test := range map[string]struct {
		rowCount, preambleBytes, documentBytes, rowsPerDocument int
		expectedGroupSize                                       int // 0 for no keys
	}{
		"documents":                       {60, 0, 4000, 6, 6},
		"a short preamble":                {60, 1000, 4000, 6, 6},
		"a long preamble":                 {60, 8000, 1000, 6, 60},
		"a long preamble in many rows":    {300, 8000, 1000, 6, 6},
		"only a preamble, in many rows":   {300, 8000, 1000, 1, 0},
		"documents with too many rows":    {400, 0, 4000, 200, 0},
		"documents too short to separate": {60, 0, 300, 6, 0},
	} {
		var bodies []string
		for row := range test.rowCount {
			document := generateText(row%(test.rowCount/test.rowsPerDocument), test.documentBytes)
			preamble := generateText(-1, test.preambleBytes)
			bodies = append(bodies, fmt.Sprintf(layouts["system prompt"], preamble, document, generateText(1000+row, 300)))
		}
		keys := buildKeys(bodies).ComputeOrder().PrefixKeys
		if test.expectedGroupSize == 0 {
			if keys != nil {
				t.Errorf("%s: keys %v, expected none", name, keys)
			}
			continue
		}
		distinctKeys := slices.Compact(slices.Clone(keys))
		if slices.Contains(keys, 0) || len(distinctKeys)*test.expectedGroupSize != test.rowCount {
			t.Errorf("%s: keys %v, expected groups of %d", name, keys, test.expectedGroupSize)
		}
	}
}
