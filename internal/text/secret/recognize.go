package secret

import (
	"encoding/base64"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

const (
	// maxWord is the longest run of letters that counts as a plain word, and maxPhrase the same for joined words.
	maxWord, maxPhrase = 12, 15
	// minRandom is the length, and minSwitches the number of changes between letters and digits, from which a text looks generated.
	minRandom, minSwitches = 12, 4
)

// lazily compiles a pattern on need, since every sandboxed command starts this program anew.
func lazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// These match names in upper case. Short words must stand alone, or TOKENIZERS and KEYBOARD would match.
var (
	passwordName = lazily(`(PASS|PASSCODE|.PWD|(^|[_.-])PW)([_.-]|$)|PASSWORD|PASSWD|PASSPHRASE`)
	tokenName    = lazily(`(TOKEN|SECRETS?|(API|ACCESS|PRIVATE|SECRET|LICENSE|SIGNING)[_-]?KEYS?|CONNECTION_?STRING)([_.-]|\d|$)` +
		`|CREDENTIAL|AUTH_?IDENT|(AUTH|ACCESS)_TOKENS|^(OP|BW)_SESSION`)
	// A vagueName often holds an ordinary setting, as SORT_KEY does.
	vagueName = lazily(`(^|[_.-])(KEY|PAT|AUTH|AUTHORIZATION|CREDS|JWT|DSN|COOKIE|BEARER|WEBHOOK|MNEMONIC)([_.-]|$)|_HEADERS$`)
	// A describingName says something about a secret, and does not hold it.
	describingName = lazily(`[_.-](NAME|TYPE|MODE|METHOD|FILE|PATH|DIR|STORE|SOCK|HOST|DOMAIN|REGION|PREFIX|USER|USERNAME|EMAIL|FIELD|HELPER` +
		`|PROVIDER|BACKEND|DRIVER|HASHER|ALGORITHM|ISSUER|AUDIENCE|SCOPES?|TTL|EXPIRY|LIFETIME|TIMEOUT|ENV|VAR|COMMAND|MODULE|CLASS)$|^PUBLIC_KEY$`)
	lookalikes = strings.NewReplacer("BYPASS", "", "COMPASS", "", "OVERPASS", "", "MULTIPASS", "", "ASKPASS", "", "OLDPWD", "")
)

var (
	// keyShape matches the keys of well-known services.
	keyShape = lazily(`^(([sr]k_(live|test)_|whsec_|gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|xapp-|sk-(ant|proj|or|svcacct)-|shpat_|dop_v1_|pypi-Ag|AGE-SECRET-KEY-)[\w-]{4,}` +
		`|(AKIA|ASIA)[0-9A-Z]{12,}|(sk-|hf_|npm_|gsk_|xai-)[A-Za-z0-9]{20,}|(AIza|ya29\.|hvs\.)[\w-]{20,}|SG\.[\w-]{16,}\.[\w-]+|eyJ[\w-]{8,}\.eyJ[\w-]+\.)`)
	address       = lazily(`[A-Za-z][\w+.-]*://[^\s'"<>]+`)
	hookAddress   = lazily(`(?i)://hooks?\.|/webhook\w*/`)
	authorization = lazily(`(?i)\b(?:basic|bearer|authorization: *token) +([\w+/.~-]{8,}=*)`)
	// reference matches what stands for a value that is kept elsewhere.
	reference = lazily("^\\$[A-Za-z_]\\w*($|[/:])|\\$[({]|^[`<]|\\{\\{|%\\(")
	pathForm  = lazily(`^(~?/|\.\.?/|[A-Za-z]:\\|unix:)`)
	// numberForm also matches addresses, versions and durations.
	numberForm  = lazily(`^(\d{1,9}[a-z]{0,7}|[\d.]+[.:]\d+)$`)
	wordForm    = lazily(`^([A-Za-z][a-z]*|[A-Z]+)$`)
	phraseForm  = lazily(`^[A-Za-z _.:-]+$`)
	keyAlphabet = lazily(`^[\w+/=.~-]+$`)
	commitID    = lazily(`^[0-9a-f]{40}$`)
)

// usualPasswords protect nothing, and a project's own files are full of them.
var usualPasswords = strings.Fields("password pass secret changeme example admin root user guest test testing postgres mysql redis true false none null")

// IsName reports whether a variable or setting is named like one that holds a secret.
func IsName(name string) bool {
	name = lookalikes.Replace(strings.ToUpper(name))
	return passwordName().MatchString(name) || tokenName().MatchString(name) || vagueName().MatchString(name)
}

// IsKey reports whether value begins like the key of a well-known service.
func IsKey(value string) bool { return keyShape().MatchString(value) }

// InVariable returns the secrets in a variable of the environment.
func InVariable(name, value string) []string {
	return append(InFile("", value, false), assigned(name, value, name+"="+value)...)
}

// assigned returns what to hide of a value that is given to name. written is the whole assignment.
func assigned(name, value, written string) []string {
	value = strings.TrimSpace(value)
	name = strings.ToUpper(name)
	if !IsName(name) || reference().MatchString(value) || strings.Contains(value, "\n") {
		return nil
	}
	if strings.Contains(value, "://") {
		return inPath(value, strings.Contains(name, "HOOK"))
	}
	isPath := pathForm().MatchString(value) && (!looksRandom(value) || strings.Contains(value, "."))
	if isPath || describingName().MatchString(name) || slices.Contains(usualPasswords, strings.ToLower(value)) {
		return nil
	}
	isPassword := passwordName().MatchString(name)
	isVague := !isPassword && !tokenName().MatchString(name)
	isPlain := len(value) < minLength || numberForm().MatchString(value) ||
		len(value) <= maxWord && wordForm().MatchString(value) ||
		len(value) <= maxPhrase && isVague && phraseForm().MatchString(value)
	switch {
	case !isPlain:
		quoted, _ := json.Marshal(value) // as it would stand in a tool's arguments
		return []string{value, string(quoted[1 : len(quoted)-1])}
	case len(value) >= minLength/2 && (isPassword || !isVague && wordForm().MatchString(value)):
		return []string{written} // hiding the value alone would garble other text
	}
	return nil
}

// selfEvident returns the secrets in a line that need no name to be recognized.
func selfEvident(line string) (secrets []string) {
	for word := range strings.FieldsFuncSeq(line, func(r rune) bool { return !isAlphanumeric(r) && !strings.ContainsRune("_.-", r) }) {
		if len(word) >= minLength && IsKey(word) {
			secrets = append(secrets, word)
		}
	}
	if strings.Contains(line, "://") {
		for _, url := range address().FindAllString(line, -1) {
			secrets = append(secrets, inUserInfo(url)...)
			if hookAddress().MatchString(url) {
				secrets = append(secrets, inPath(url, true)...)
			}
		}
	}
	lower := strings.ToLower(line)
	if !strings.Contains(lower, "authorization") && !strings.Contains(lower, "bearer ") {
		return secrets
	}
	for _, m := range authorization().FindAllStringSubmatch(line, -1) {
		if wordForm().MatchString(m[1]) {
			continue
		}
		secrets = append(secrets, m[1])
		decoded, _ := base64.StdEncoding.DecodeString(m[1]) // only Basic's is of that form
		if _, password, ok := strings.Cut(string(decoded), ":"); ok {
			secrets = append(secrets, assigned("TOKEN", password, "")...)
		}
	}
	return secrets
}

// inPath returns the keys in the path and the query of an address. The path of a webhook ends in one, unless it ends in a plain name.
func inPath(url string, isHook bool) (keys []string) {
	url, query, _ := strings.Cut(url, "?")
	keys = slices.DeleteFunc(strings.FieldsFunc(query, func(r rune) bool { return r == '&' || r == '=' }), func(s string) bool { return !looksRandom(s) })
	parts := strings.Split(strings.TrimRight(url, "/"), "/")
	parts = parts[min(3, len(parts)):] // after the host
	for i, part := range parts {
		isName := len(part) <= maxPhrase && phraseForm().MatchString(part)
		endsHook := isHook && i == len(parts)-1 && !isName && keyAlphabet().MatchString(part)
		if endsHook || looksRandom(part) {
			keys = append(keys, part)
		}
	}
	return keys
}

// inUserInfo returns the password of an address, and a user name that is a token.
func inUserInfo(url string) (secrets []string) {
	const minToken = 20
	userInfo := urlForm.FindStringSubmatch(url)[1]
	user, password, _ := strings.Cut(userInfo, ":")
	if len(user) >= minToken || looksRandom(user) {
		secrets = assigned("TOKEN", user, "")
	}
	if password == "" || password == "x-oauth-basic" {
		return secrets
	}
	for _, spelling := range InURL("x://" + userInfo + "@") {
		secrets = append(secrets, assigned("PASSWORD", spelling, userInfo+"@")...)
	}
	return secrets
}

// looksRandom reports whether s looks generated, and is not a name such as gpt-4o-mini-2024.
func looksRandom(s string) bool {
	if len(s) < minRandom || !keyAlphabet().MatchString(s) {
		return false
	}
	switches := 0
	for i := 1; i < len(s); i++ {
		a, b := rune(s[i-1]), rune(s[i])
		if isAlphanumeric(a) && isAlphanumeric(b) && unicode.IsDigit(a) != unicode.IsDigit(b) {
			switches++
		}
	}
	return switches >= minSwitches
}

func isAlphanumeric(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
