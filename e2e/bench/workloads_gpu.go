package main

import (
	"cmp"
	"slices"

	"github.com/barge/barge/e2e/simulator"
	"github.com/barge/barge/internal/gpumodel"
)

// newEvaluation returns rows of 100 prompt tokens and 600 output tokens on one replica.
func newEvaluation(rowCount int) gpuScenario {
	prompts := promptSet{rowCount: rowCount, questionBytes: 400}
	return gpuScenario{prompts: prompts, outputTokens: 600, signal: simulator.VLLM}
}

// newDocumentQuestions returns 3,600 questions on documents of 4,000 tokens, on eight replicas.
func newDocumentQuestions(documentCount int) gpuScenario {
	return gpuScenario{
		prompts:      promptSet{rowCount: 3600, questionBytes: 80, documentCount: documentCount, documentBytes: 16_000},
		outputTokens: 60,
		signal:       simulator.VLLM,
		speeds:       slices.Repeat([]float64{1}, 8),
	}
}

func init() {
	register := func(name, description string, scenario gpuScenario, changes ...func(*gpuScenario)) {
		for _, change := range changes {
			change(&scenario)
		}
		registerWorkloads(workload{name: "gpu-" + name, description: description, isLarge: true, run: scenario.run})
	}
	noSignal := setSignal(simulator.NoSignal)
	liveClient := func(s *gpuScenario) { s.hasLiveClient = true }
	threeExecutors := func(s *gpuScenario) { s.executorCount = 3 }

	register("200", "200 rows of 600 output tokens on one simulated vLLM, beside a tuned script", newEvaluation(200))
	register("1319", "the same with 1,319 rows", newEvaluation(1319))
	register("5000", "the same with 5,000 rows", newEvaluation(5000))
	register("1319-no-signal", "gpu-1319 on a server that reports no load", newEvaluation(1319), noSignal)
	register("5000-no-signal", "gpu-5000 on a server that reports no load", newEvaluation(5000), noSignal)
	register("small", "300 rows on SGLang, with 32 sequences", newEvaluation(300),
		setSignal(simulator.SGLang), setCapacity(32, 0))
	register("large", "10,000 rows of 200 tokens on a server with 1,024 sequences, at twice the speed",
		newEvaluation(10_000), setCapacity(1024, 2_000_000), setOutputTokens(200), setSpeeds(2))
	register("slow", "600 rows of 200 tokens on a server at a quarter of the speed", newEvaluation(600),
		setOutputTokens(200), setSpeeds(0.25))
	register("short", "10,000 rows of 8 output tokens", newEvaluation(10_000), setOutputTokens(8))

	questions := newDocumentQuestions(600)
	register("prefix", "6 questions on each of 600 documents of 4,000 tokens, shuffled, on 8 replicas", questions)
	register("prefix-executors", "gpu-prefix with three executors", questions, threeExecutors)
	register("prefix-no-signal", "gpu-prefix on servers that report no load", questions, noSignal)
	register("prefix-unequal", "gpu-prefix on replicas of 0.5 to 2 times the speed", questions,
		setSpeeds(0.5, 0.5, 0.75, 0.75, 1, 1, 1.5, 2))
	register("prefix-60", "gpu-prefix with 60 questions on each of 60 documents", newDocumentQuestions(60))
	register("prefix-one", "gpu-prefix with one document for all rows", newDocumentQuestions(1))

	register("yield", "gpu-1319 while another client streams two requests a second", newEvaluation(1319), liveClient)
	register("yield-executors", "gpu-yield with three executors", newEvaluation(1319), liveClient, threeExecutors)
	register("yield-small", "gpu-yield with 300 rows, on 32 sequences", newEvaluation(300), liveClient, setCapacity(32, 0))
	register("yield-prefill", "gpu-yield with 400 prompts of 4,000 tokens and 60 output tokens", newEvaluation(400),
		liveClient, setOutputTokens(60), func(s *gpuScenario) { s.prompts.questionBytes = 16_000 })
}

func setSignal(signal simulator.Signal) func(*gpuScenario) {
	return func(s *gpuScenario) { s.signal = signal }
}

func setOutputTokens(mean float64) func(*gpuScenario) {
	return func(s *gpuScenario) { s.outputTokens = mean }
}

func setSpeeds(speeds ...float64) func(*gpuScenario) {
	return func(s *gpuScenario) { s.speeds = speeds }
}

// setCapacity keeps the default token capacity if maxTokens is 0.
func setCapacity(maxSequences, maxTokens int) func(*gpuScenario) {
	return func(s *gpuScenario) {
		s.changeServer = func(parameters *gpumodel.Parameters) {
			parameters.MaxSequences = maxSequences
			parameters.MaxTokens = cmp.Or(maxTokens, parameters.MaxTokens)
		}
	}
}
