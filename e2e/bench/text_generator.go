package main

import (
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"math/rand/v2"
	"strings"
	"sync"
)

// textGenerator generates text that is deterministic for a seed.
type textGenerator struct {
	random *rand.Rand
	rank   *rand.Zipf
}

const vocabularySize = 20_000

func newTextGenerator(seed string) textGenerator {
	random := rand.New(rand.NewPCG(uint64(crc32.ChecksumIEEE([]byte(seed))), 0))
	return textGenerator{random: random, rank: rand.NewZipf(random, 1.1, 2, vocabularySize-1)}
}

// generateEnglish returns text that compresses about as well as English. Repeated filler would favor a server that
// compresses what it stores.
func (p textGenerator) generateEnglish(bytes int) string {
	return p.generateWords(englishWords(), bytes)
}

// generateNonASCII returns characters of two to four bytes, quotes, commas and line breaks.
func (p textGenerator) generateNonASCII(bytes int) string {
	return "Текст " + strings.ToValidUTF8(p.generateWords(nonASCIIWords(), bytes), "")
}

// generateBase64 returns random bytes in base64, like an attached image.
func (p textGenerator) generateBase64(bytes int) string {
	var raw []byte
	for len(raw) < bytes*3/4 {
		raw = binary.LittleEndian.AppendUint64(raw, p.random.Uint64())
	}
	return "data:" + base64.StdEncoding.EncodeToString(raw)
}

func (p textGenerator) generateWords(vocabulary []string, bytes int) string {
	text := make([]byte, 0, bytes+64)
	for len(text) < bytes {
		text = append(append(text, vocabulary[p.rank.Uint64()]...), ' ')
	}
	return string(text[:bytes])
}

var (
	englishWords = newVocabulary(
		"eeeeeeeeeeeetttttttttaaaaaaaaoooooooiiiiiiinnnnnnnsssssshhhhhhrrrrrrddddlllluuucccmmwwffggyyppbvkjxqz",
	)
	nonASCIIWords = newVocabulary("ооооееееаааииннттсрвлкмдпуяéüñ的的的一一是不了在人有我他这中大来上国のにはをたが—“”🙂\",\n")
)

func newVocabulary(alphabet string) func() []string {
	return sync.OnceValue(func() []string {
		deadLetters := []rune(alphabet)
		random := rand.New(rand.NewPCG(1, 0))
		words := make([]string, vocabularySize)
		for rank := range words {
			word := make([]rune, 2+random.IntN(min(2+rank/20, 9))) // common words are short
			for i := range word {
				word[i] = deadLetters[random.IntN(len(deadLetters))]
			}
			words[rank] = string(word)
		}
		return words
	})
}
