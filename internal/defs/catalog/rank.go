package catalog

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"strings"
	"unicode"
)

const (
	// saturation and lengthBias are BM25's k1 and b, at their customary values.
	saturation = 1.2
	lengthBias = 0.75
	// nameWeight lets a word in the name beat a passing mention in a description.
	nameWeight = 3
)

// Rank returns all entries, those most relevant to query first. Ties keep their order.
func Rank(entries []Entry, query string) []Entry {
	ranked, _ := rank(entries, query)
	return ranked
}

// Search is [Rank] without the entries that share no word with query.
func Search(entries []Entry, query string) []Entry {
	ranked, relevant := rank(entries, query)
	return ranked[:relevant]
}

func rank(entries []Entry, query string) (ranked []Entry, relevant int) {
	scores := score(entries, query)
	order := make([]int, len(entries))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
	for _, i := range order {
		ranked = append(ranked, entries[i])
		if scores[i] > 0 {
			relevant++
		}
	}
	return ranked, relevant
}

// score gives each entry its BM25 score for query.
func score(entries []Entry, query string) []float64 {
	type hit struct{ entry, count int }
	var hits [][]hit // by term, in the query's order, which fixes the order of the sums
	ids := map[string]int{}
	for term := range terms(query) {
		if _, ok := ids[term]; !ok {
			ids[term] = len(hits)
			hits = append(hits, nil)
		}
	}
	lengths := make([]int, len(entries))
	total := 0
	count := func(entry int, s string, weight int) {
		for term := range terms(s) {
			lengths[entry]++
			total++
			id, inQuery := ids[term]
			if !inQuery {
				continue
			}
			if n := len(hits[id]); n == 0 || hits[id][n-1].entry != entry {
				hits[id] = append(hits[id], hit{entry: entry})
			}
			hits[id][len(hits[id])-1].count += weight
		}
	}
	for i, e := range entries {
		count(i, e.Name, nameWeight)
		count(i, e.Description, 1)
	}
	scores := make([]float64, len(entries))
	n := float64(len(entries))
	for _, term := range hits {
		rarity := math.Log(1 + (n-float64(len(term))+0.5)/(float64(len(term))+0.5))
		for _, h := range term {
			length := 1 - lengthBias + lengthBias*float64(lengths[h.entry])*n/float64(total)
			scores[h.entry] += rarity * float64(h.count) / (float64(h.count) + saturation*length)
		}
	}
	return scores
}

// Unspaced reports whether r belongs to a script that puts no spaces between words.
func Unspaced(r rune) bool {
	// None starts before Thai, and the comparison spares most text the search of the tables.
	return r >= 0x0e00 && (r == 'ー' ||
		unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar))
}

// readInPairs reports whether spaces do not mark the words of r's script, or endings are attached
// to them as in Korean.
func readInPairs(r rune) bool { return Unspaced(r) || r >= 0x1100 && unicode.Is(unicode.Hangul, r) }

func inWord(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsDigit(r) || r >= 0x300 && unicode.IsMark(r)
}

// terms yields the stems of the words in s or, where [readInPairs] holds, each pair of neighbouring runes.
func terms(s string) iter.Seq[string] {
	return func(yield func(string) bool) {
		rest := strings.ToLower(s)
		for {
			rest = strings.TrimLeftFunc(rest, func(r rune) bool { return !inWord(r) })
			if rest == "" {
				return
			}
			if after := strings.TrimLeftFunc(rest, readInPairs); len(after) < len(rest) {
				run := []rune(rest[:len(rest)-len(after)])
				for i := range max(1, len(run)-1) {
					if !yield(string(run[i:min(i+2, len(run))])) {
						return
					}
				}
				rest = after
				continue
			}
			after := strings.TrimLeftFunc(rest, func(r rune) bool { return inWord(r) && !readInPairs(r) })
			after = strings.TrimPrefix(strings.TrimPrefix(after, "++"), "#") // C++ and C# are not C
			word := rest[:len(rest)-len(after)]
			if !isFiller(word) && !yield(stem(word)) {
				return
			}
			rest = after
		}
	}
}

func isFiller(word string) bool {
	switch word {
	case "a", "an", "and", "are", "as", "at", "be", "by", "can", "do", "for", "from", "i", "in", "is", "it", "me", "my",
		"of", "on", "or", "our", "please", "s", "that", "the", "this", "to", "use", "we", "when", "with", "you", "your":
		return true
	}
	return false
}

// stem strips common English endings, so that "debugging" meets "debug" and "queries" "query".
func stem(word string) string {
	cut := func(endings ...string) {
		for _, ending := range endings {
			// Three letters must stay, or short words would all run together.
			if root, ok := strings.CutSuffix(word, ending); ok && len(root) >= 3 {
				word = root
				return
			}
		}
	}
	cut("ies", "ied", "s")
	cut("ing", "ion", "ed", "er")
	cut("or")
	cut("e", "y")
	n := len(word)
	endsInDoubleLetter := n > 3 && word[n-1] == word[n-2] && word[n-1] >= 'a' && word[n-1] <= 'z'
	if endsInDoubleLetter {
		word = word[:n-1]
	}
	return word
}
