package pilot_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/pilot"
)

var price = &config.Price{Input: 1, Output: 4}

// testRow is a request and what it would cost. Its prompt has one byte for each input token.
type testRow struct {
	model       string
	usage       batch.Usage
	isTruncated bool
}

func draw(t *testing.T, input []testRow, variantCount, rowCount int) *pilot.Sample {
	t.Helper()
	padding := strings.Repeat("a", 1<<20)
	var line []byte
	forEachLine := func(visit func([]byte) error) error {
		for _, row := range input {
			temperature := 1
			if row.model == "deterministic" {
				temperature = 0
			}
			line = fmt.Appendf(line[:0], `{"body":{"model":%q,"temperature":%d,"input":"%s"}}`,
				row.model, temperature, padding[:row.usage.Input])
			if err := visit(line); err != nil {
				return err
			}
		}
		return nil
	}
	cfg := config.Default()
	cfg.Upstreams["gpu"] = &config.Upstream{Name: "gpu"}
	cfg.Models = []config.Model{{Name: "*", Upstream: "gpu", Price: price}}
	allRows := pilot.Input{Config: cfg, ForEachLine: forEachLine, VariantCount: variantCount}
	for index, row := range input {
		allRows.IsReused.SetTo(uint(index+1), row.model == "reused")
	}
	sample, err := pilot.Draw(allRows, rowCount)
	if err != nil {
		t.Fatal(err)
	}
	return sample
}

// project runs the sample of input, whose rows are for the model m.
func project(input []testRow, sample *pilot.Sample) *api.Projection {
	counts := api.ModelCounts{Model: "m"}
	var usage batch.Usage
	for row := range sample.Rows.EachSet() {
		usage.Add(input[row-1].usage)
		if input[row-1].isTruncated {
			counts.IncompleteCounts.Truncated++
		}
	}
	counts.Usage = api.NewUsage(usage)
	counts.CostUSD = price.Cost(usage).USD()
	return api.ProjectPilot(&sample.Pilot, []api.ModelCounts{counts}, time.Second).Projection
}

func TestProjectionIsWithinTenPercent(t *testing.T) {
	drawLogNormal := func(random *rand.Rand, median, sigma float64) int64 {
		return int64(median * math.Exp(sigma*random.NormFloat64()))
	}
	drawPareto := func(random *rand.Rand) int64 { return int64(min(50/math.Pow(1-random.Float64(), 1/1.1), 1e6)) }
	for name, drawUsage := range map[string]func(random *rand.Rand, index int) batch.Usage{
		"independent lengths": func(random *rand.Rand, _ int) batch.Usage {
			return batch.Usage{Input: drawLogNormal(random, 100, 1), Output: drawLogNormal(random, 100, 0.6)}
		},
		"heavy-tailed input": func(random *rand.Rand, _ int) batch.Usage {
			return batch.Usage{Input: drawPareto(random), Output: 10}
		},
		"output follows input": func(random *rand.Rand, _ int) batch.Usage {
			size := drawLogNormal(random, 100, 1.5)
			return batch.Usage{Input: size, Output: size}
		},
		"output follows position": func(_ *rand.Rand, index int) batch.Usage {
			return batch.Usage{Input: 20, Output: int64(index)}
		},
		"one outlier": func(_ *rand.Rand, index int) batch.Usage {
			if index == 0 {
				return batch.Usage{Input: 1e6, Output: 100}
			}
			return batch.Usage{Input: 400, Output: 100}
		},
	} {
		for seed := range uint64(4) {
			random := rand.New(rand.NewPCG(seed, 0))
			input := make([]testRow, 5000)
			var total batch.Usage
			for index := range input {
				input[index] = testRow{model: "m", usage: drawUsage(random, index), isTruncated: index%5 == 0}
				total.Add(input[index].usage)
			}
			if seed%2 == 0 {
				slices.SortStableFunc(input, func(a, b testRow) int { return int(a.usage.Input - b.usage.Input) })
			}
			projection := project(input, draw(t, input, 1, 500))
			if ratio := *projection.CostUSD / price.Cost(total).USD(); math.Abs(ratio-1) > 0.1 {
				t.Errorf("%s, seed %d: the projection is %.3f times the cost", name, seed, ratio)
			}
			if math.Abs(projection.TruncatedShare-0.2) > 0.06 || projection.DurationSeconds != 10 {
				t.Errorf("%s, seed %d: the projection is %+v, expected a share of 0.2 and 10 s", name, seed, projection)
			}
		}
	}
}

func repeatModels(count int, models ...string) (input []testRow) {
	for _, model := range slices.Repeat(models, count) {
		input = append(input, testRow{model: model})
	}
	return input
}

func TestSampleIsRepeatableAndHasWholeInputRows(t *testing.T) {
	input := repeatModels(100, "a", "a", "b", "b")
	sample := draw(t, input, 4, 10)
	if !sample.Rows.Equal(&draw(t, input, 4, 10).Rows) {
		t.Error("two samples of one input differ")
	}
	selected := slices.Collect(sample.Rows.EachSet())
	for variants := range slices.Chunk(selected, 4) {
		if variants[0]%4 != 1 || variants[3] != variants[0]+3 {
			t.Errorf("the rows %v are not the variants of one input row", variants)
		}
	}
	if len(selected) != 40 || selected[39] == 40 || sample.Models[1].Sample.Rows != 20 {
		t.Errorf("got the rows %v and %+v, expected 10 random input rows", selected, sample.Models)
	}
}

func TestSampleHasEveryModelAndOnlyRowsThatMakeCalls(t *testing.T) {
	input := repeatModels(200, "common", "reused", "deterministic")
	for rowCount, expected := range map[int][]int{1: {1, 1}, 10: {9, 1}, 1000: {200, 1}} {
		sample := draw(t, input, 1, rowCount)
		var actual []int
		for _, model := range sample.Models {
			actual = append(actual, model.Sample.Rows)
		}
		if !slices.Equal(actual, expected) || sample.TotalRows != len(input) {
			t.Errorf("a sample of %d has %v of %d rows, expected %v", rowCount, actual, sample.TotalRows, expected)
		}
	}
}

func TestSampleOfHeavyTailedRowsHasTheirMeanSize(t *testing.T) {
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 0))
		input := make([]testRow, 2000)
		for index := range input {
			input[index] = testRow{model: "m", usage: batch.Usage{Input: int64(100 * math.Exp(1.5*random.NormFloat64()))}}
		}
		model := draw(t, input, 1, 100).Models[0]
		if ratio := 20 * float64(model.Sample.Bytes) / float64(model.All.Bytes); math.Abs(ratio-1) > 0.01 {
			t.Errorf("seed %d: the sample's mean size is %.3f times that of all rows", seed, ratio)
		}
	}
}
