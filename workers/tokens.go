package workers

// What servers add around each message and call, on the high side.
const (
	messageOverhead = 16
	callOverhead    = 24
)

// Tokens estimates what m takes of a context window. It errs on the high side.
func (m Message) Tokens() int {
	n := messageOverhead + countTokens(m.Text)
	for _, c := range m.Calls {
		n += callOverhead + countTokens(c.Name) + countTokens(string(c.Args))
	}
	if m.Opaque != nil {
		n += len(m.Opaque.Data) / 5 // part of it is signatures, which take no room
	}
	return n
}

func sumTokens(messages []Message) (n int) {
	for _, m := range messages {
		n += m.Tokens()
	}
	return n
}

// countTokens follows how tokenizers split text: words are cheap, while digits, signs,
// random letters and other scripts are dear.
func countTokens(s string) int {
	halves, run := 0, 0
	var last byte // the class of the byte before
	for i := range len(s) {
		class, span := s[i], 1
		switch c := s[i]; {
		case c >= 0x80:
			halves++
			continue
		case 'a' <= c && c <= 'z':
			if class, span = 'a', 6; last == 'A' {
				last = 'a' // a capital begins its word
			}
		case 'A' <= c && c <= 'Z':
			class, span = 'A', 3
		case c == ' ':
			span = 8
		}
		if run++; class != last || run >= span {
			if run = 0; class != ' ' || last == ' ' { // one space joins the next word
				halves += 2
			}
		}
		last = class
	}
	return max(halves/2, len(s)/3)
}
