// Package pilot draws the sample of rows from which api.ProjectPilot estimates a whole run.
//
// The sample is stratified by model and request size, and balanced so that its mean size is that of all rows. Every
// sampled row of a model therefore has the same weight, and a projection needs only the batch's totals. The seed is
// fixed, so the same input gives the same sample.
package pilot

import (
	"github.com/bits-and-blooms/bitset"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/reuse"
	"github.com/barge/barge/shared/rows"
)

// Input is the rows from which to draw a sample.
type Input struct {
	reuse.Batch
	// VariantCount is rows.Options.CountVariants. An input row is sampled with all its variants.
	VariantCount int
	// IsReused has the numbers of the rows that have a result already.
	IsReused bitset.BitSet
}

// Sample is a subset of an Input's rows.
type Sample struct {
	batch.Pilot
	Rows bitset.BitSet // by row number
}

// sampler is the state of Draw.
type sampler struct {
	Input
	sample       Sample
	modelIndexes map[string]int // into sample.Models
	// candidates has the input rows, by the index of the model of their first variant that makes a call.
	candidates [][]candidate
	makesCall  bitset.BitSet // by row number
}

// Draw returns a sample of rowCount input rows, or of all if there are fewer. It has at least one row of each model,
// even if that takes more, and no row that would make no call: a skipped, reused or duplicate one.
func Draw(input Input, rowCount int) (*Sample, error) {
	s := &sampler{Input: input, modelIndexes: map[string]int{}}
	if err := s.collectCandidates(); err != nil {
		return nil, err
	}
	for _, selected := range selectCandidates(s.candidates, rowCount) {
		firstRow := uint(selected.inputIndex)*uint(s.VariantCount) + 1
		for row := firstRow; row < firstRow+uint(s.VariantCount); row++ {
			s.sample.Rows.SetTo(row, s.makesCall.Test(row))
		}
	}
	return &s.sample, s.measureSample()
}

func (s *sampler) collectCandidates() error {
	lastInputIndex := -1
	duplicates := reuse.NewDuplicates()
	return s.ForEachRequest(func(request *reuse.Request) error {
		row := request.Row
		line := request.Line
		if s.IsReused.Test(uint(row)) || duplicates.FindOriginal(request) > 0 {
			return nil
		}
		s.makesCall.Set(uint(row))
		modelIndex := s.findOrAddModel(line.Model, request.Route.Price)
		addRow(&s.sample.Models[modelIndex].All, line)
		if inputIndex := (row - 1) / s.VariantCount; inputIndex != lastInputIndex {
			lastInputIndex = inputIndex
			added := candidate{inputIndex: uint32(inputIndex), bodyBytes: uint32(len(line.Body))}
			s.candidates[modelIndex] = append(s.candidates[modelIndex], added)
		}
		return nil
	})
}

func (s *sampler) findOrAddModel(name string, price *config.Price) int {
	index, isKnown := s.modelIndexes[name]
	if isKnown {
		return index
	}
	model := batch.PilotModel{Name: name}
	if price != nil {
		model.Price = &batch.PilotPrice{Input: price.Input, Output: price.Output}
	}
	s.modelIndexes[name] = len(s.sample.Models)
	s.sample.Models = append(s.sample.Models, model)
	s.candidates = append(s.candidates, nil)
	return s.modelIndexes[name]
}

func (s *sampler) measureSample() error {
	return s.ForEachLine(func(text []byte) error {
		s.sample.TotalRows++
		if s.sample.Rows.Test(uint(s.sample.TotalRows)) {
			line := rows.ParseLine(text)
			addRow(&s.sample.Models[s.modelIndexes[line.Model]].Sample, line)
		}
		return nil
	})
}

func addRow(volume *batch.RowVolume, line rows.Line) {
	volume.Rows++
	volume.Bytes += int64(len(line.Body))
}
