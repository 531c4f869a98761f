package catalog

import (
	"cmp"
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
	var wanted []string                // in the query's order, which fixes the order of the sums
	counts := map[string]map[int]int{} // of each wanted term, by entry
	for _, term := range terms(query) {
		if counts[term] == nil {
			counts[term] = map[int]int{}
			wanted = append(wanted, term)
		}
	}
	lengths := make([]int, len(entries))
	total := 0
	count := func(entry int, s string, weight int) {
		for _, term := range terms(s) {
			lengths[entry]++
			total++
			if byEntry, ok := counts[term]; ok {
				byEntry[entry] += weight
			}
		}
	}
	for i, e := range entries {
		count(i, e.Name, nameWeight)
		count(i, e.Description, 1)
	}
	scores := make([]float64, len(entries))
	n := float64(len(entries))
	for _, term := range wanted {
		holders := float64(len(counts[term]))
		rarity := math.Log(1 + (n-holders+0.5)/(holders+0.5))
		for entry, count := range counts[term] {
			length := 1 - lengthBias + lengthBias*float64(lengths[entry])*n/float64(total)
			scores[entry] += rarity * float64(count) / (float64(count) + saturation*length)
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

// terms returns the stems of the words in s or, where [readInPairs] holds, each pair of neighbouring runes.
func terms(s string) []string {
	var found []string
	rest := strings.ToLower(s)
	for {
		rest = strings.TrimLeftFunc(rest, func(r rune) bool { return !inWord(r) })
		if rest == "" {
			return found
		}
		if after := strings.TrimLeftFunc(rest, readInPairs); len(after) < len(rest) {
			run := []rune(rest[:len(rest)-len(after)])
			for i := range max(1, len(run)-1) {
				found = append(found, string(run[i:min(i+2, len(run))]))
			}
			rest = after
			continue
		}
		after := strings.TrimLeftFunc(rest, func(r rune) bool { return inWord(r) && !readInPairs(r) })
		after = strings.TrimPrefix(strings.TrimPrefix(after, "++"), "#") // C++ and C# are not C
		if word := rest[:len(rest)-len(after)]; !isFiller(word) {
			found = append(found, stem(word))
		}
		rest = after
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
