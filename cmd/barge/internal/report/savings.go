package report

import "github.com/barge/barge/shared/api"

// FormatSavings returns a text for each way in which calls or money were saved, such as "2 calls ($0.10) by reuse".
func FormatSavings(s api.Savings) (texts []string) {
	addText := func(count int64, noun string, usd float64, cause string) {
		var amounts []string
		if usd > 0 {
			amounts = append(amounts, FormatDollars(usd))
		} else if usd < 0 {
			amounts = append(amounts, "a loss of "+FormatDollars(-usd))
		}
		if count > 0 || usd != 0 {
			texts = append(texts, FormatCount(int(count), noun)+Parenthesize(amounts)+" by "+cause)
		}
	}
	addText(s.DuplicateRows, "call", s.DuplicateUSD, "deduplication")
	addText(s.ReusedRows, "call", s.ReusedUSD, "reuse")
	addText(s.PackedRows, "call", 0, "packing")
	addText(s.CachedTokens, "input token", s.CacheUSD, "the prompt cache")
	return texts
}
