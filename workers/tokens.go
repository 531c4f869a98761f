package workers

import "unicode/utf8"

// What servers add around each message and call, on the high side.
const (
	messageOverhead = 16
	callOverhead    = 24
)

// How many bytes of each kind make one token.
const (
	lowerCasePerToken = 6
	upperCasePerToken = 3
	spacesPerToken    = 8
	// maxBytesPerToken keeps the estimate on the high side for any text.
	maxBytesPerToken = 3
	// opaqueBytesPerToken is higher, since part of that data is signatures, which take no room.
	opaqueBytesPerToken = 5
)

// Tokens estimates what m takes of a context window. It errs on the high side.
func (m Message) Tokens() int {
	n := messageOverhead + countTokens(m.Text)
	for _, c := range m.Calls {
		n += callOverhead + countTokens(c.Name) + countTokens(string(c.Args))
	}
	for _, file := range m.Media {
		n += file.Tokens()
	}
	if m.Opaque != nil {
		n += len(m.Opaque.Data) / opaqueBytesPerToken
	}
	return n
}

func sumTokens(messages []Message) (n int) {
	for _, m := range messages {
		n += m.Tokens()
	}
	return n
}

// countTokens follows how tokenizers split text: a run of letters or spaces shares a token,
// each digit or sign takes one, and each byte outside ASCII takes half of one.
func countTokens(s string) int {
	var halfTokens, run int
	// A byte's class is 'a' for lower case, 'A' for upper case, and otherwise the byte itself.
	var lastClass byte
	for i := range len(s) {
		c := s[i]
		class := c
		perToken := 1
		switch {
		case c >= utf8.RuneSelf:
			halfTokens++
			continue
		case 'a' <= c && c <= 'z':
			class = 'a'
			perToken = lowerCasePerToken
			if lastClass == 'A' {
				lastClass = 'a' // a capital begins its word
			}
		case 'A' <= c && c <= 'Z':
			class = 'A'
			perToken = upperCasePerToken
		case c == ' ':
			perToken = spacesPerToken
		}
		run++
		if class != lastClass || run >= perToken {
			run = 0
			if class != ' ' || lastClass == ' ' { // one space joins the next word
				halfTokens += 2
			}
		}
		lastClass = class
	}
	return max(halfTokens/2, len(s)/maxBytesPerToken)
}
