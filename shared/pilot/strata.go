package pilot

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
)

// sizeTolerance is the fraction by which the sample's total size may differ from its expected size before a row is
// chosen for its size rather than at random.
const sizeTolerance = 0.005

// candidate is an input row that may be sampled.
type candidate struct {
	inputIndex uint32 // from 0
	bodyBytes  uint32
}

// selectCandidates divides count among groups in proportion to their lengths, with at least one for each group that
// is not empty. It reorders each group.
func selectCandidates(groups [][]candidate, count int) (selected []candidate) {
	// The shortest group is first, so that the longer ones make up for its minimum.
	groups = slices.SortedStableFunc(slices.Values(groups), func(a, b []candidate) int { return len(a) - len(b) })
	remainingLength := 0
	for _, group := range groups {
		remainingLength += len(group)
	}
	count = min(count, remainingLength)
	random := rand.New(rand.NewPCG(1, 1))
	for _, group := range groups {
		if len(group) == 0 {
			continue
		}
		share := math.Round(float64(count-len(selected)) * float64(len(group)) / float64(remainingLength))
		selected = append(selected, selectBalanced(group, min(max(int(share), 1), len(group)), random)...)
		remainingLength -= len(group)
	}
	return selected
}

// selectBalanced divides candidates by size, and then by position, into count strata of equal length, and selects one
// from each. The choice is random unless it would take the sample's total size too far from its expected value, as it
// may among the largest rows of a heavy-tailed input.
func selectBalanced(candidates []candidate, count int, random *rand.Rand) (selected []candidate) {
	slices.SortFunc(candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(b.bodyBytes, a.bodyBytes), cmp.Compare(a.inputIndex, b.inputIndex))
	})
	samplingRate := float64(count) / float64(len(candidates))
	tolerance := sizeTolerance * samplingRate * sumBytes(candidates)
	var missingBytes float64 // the expected size of the strata so far, less that of selected
	for index := range count {
		stratum := candidates[index*len(candidates)/count : (index+1)*len(candidates)/count]
		missingBytes += samplingRate * sumBytes(stratum)
		getImbalance := func(c candidate) float64 { return math.Abs(missingBytes - float64(c.bodyBytes)) }
		chosen := stratum[random.IntN(len(stratum))]
		if getImbalance(chosen) > tolerance {
			for _, other := range stratum {
				if getImbalance(other) < getImbalance(chosen) {
					chosen = other
				}
			}
		}
		missingBytes -= float64(chosen.bodyBytes)
		selected = append(selected, chosen)
	}
	return selected
}

func sumBytes(candidates []candidate) (sum float64) {
	for _, c := range candidates {
		sum += float64(c.bodyBytes)
	}
	return sum
}
