package secret

import (
	"fmt"
	"strings"
	"testing"
)

func TestSecretsInFilesAreFoundAndOtherTextIsLeft(t *testing.T) {
	const found = "made-up-value"
	for _, c := range []struct{ name, content string }{
		{".env", "API_KEY=" + found + "\r\n"},
		{".env", "# export DB_PASSWORD='" + found + "' # old"},
		{".env", "DATABASE_URL=postgres://app:" + found + "@localhost/app"},
		{".env", "DB=Server=db;User=app;Password=" + found + ";Pooling=true"},
		{".env", "FEED=https://example.test/a?page=1&access_token=" + found},
		{".env", "PASSPHRASE=some " + found},
		{".bashrc", `alias deploy='SSHPASS=` + found + ` sshpass -e ssh host'`},
		{".bashrc", `alias db="psql --password ` + found + `"`},
		{".bashrc", `alias db="mysql -uroot -p` + found + ` app"`},
		{".bashrc", `alias db="mysqldump -p'` + found + `'"`},
		{".bashrc", `alias in='sshpass -p ` + found + ` ssh -p 22 host'`},
		{".bashrc", `alias get='curl -s -u me:` + found + ` example.test'`},
		{".env", "SLACK_WEBHOOK=https://hooks.example/T0001/B0002/" + found + "-1"},
		{".env", "ALERTS=https://hooks.example/T0001/" + found + "-1?wait=true"},
		{"config.fish", "set -gx NPM_TOKEN " + found},
		{"a.json", `{"a": 1, "clientSecret":"` + found + `"}`},
		{"a.yaml", "db:\n  password: " + found},
		{"a.py", `SECRET_KEY = "` + found + `"`},
		{"a.php", `define('DB_PASSWORD', '` + found + `');`},
		{"a.xml", "<password>" + found + "</password>"},
		{"config", "\textraheader = PRIVATE-TOKEN: " + found},
		{"config", "\textraheader = Authorization: Bearer " + found},
		{".netrc", "machine a login b password " + found},
		{".pgpass", "host:5432:db:me:" + found},
		{"token.txt", found + "\n"},
	} {
		if got := Redactor(InFile(c.name, c.content, true))(c.content); strings.Contains(got, found) {
			t.Errorf("%s: %s", c.name, got)
		}
	}
	const ordinary = `HOST=localhost
PORT=54321
MODE=development
POSTGRES_PASSWORD=postgres
MODEL=claude-3-5-sonnet-20241022
SORT_KEY=created_at
AUTH_PROVIDER=some-provider-2
TOKEN_URL=https://example.test/oauth/token
GOOGLE_APPLICATION_CREDENTIALS=/home/me/key.json
GITHUB_TOKEN=$(gh auth token)
API_KEY=${OTHER_KEY}
REMOTE=ssh://git@example.test/a.git
WEBHOOK_URL=https://example.test/hooks/stripe-events
CONNECT="mysql -uroot -p some_database"
PROXY_BYPASS=intranet.example.test
`
	if got := InFile(".env", ordinary, true); len(got) > 0 {
		t.Errorf("found %q", got)
	}
	if got := InFile("a.py~", "token = next_token(stream)\nself.password = stored_password", false); len(got) > 0 {
		t.Errorf("found %q in code", got)
	}
}

func TestEachLineOfAPrivateKeyIsFound(t *testing.T) {
	const line = "bWFkZSB1cCBmb3IgYSB0ZXN0"
	key := "-----BEGIN PRIVATE" + " KEY-----\n" + line + "\n-----END PRIVATE" + " KEY-----\n"
	if got := Redactor(InVariable("SIGNER", key))("2\t" + line); got != "2\t"+Mark {
		t.Errorf("got %q", got)
	}
}

func TestSealedTextIsRestoredOnlyWithItsSecret(t *testing.T) {
	secrets := []string{"made-up-one", "made-up-two"}
	const command = "check made-up-two made-up-one"
	sealed := Sealer(secrets)(command)
	if got, ok := Unseal(sealed, secrets); strings.Contains(sealed, "made-up") || !ok || got != command {
		t.Errorf("%q became %q, %v", sealed, got, ok)
	}
	if _, ok := Unseal(sealed, secrets[:1]); ok {
		t.Error("a missing secret went unnoticed")
	}
}

func BenchmarkRedactor(b *testing.B) {
	text := strings.Repeat("func main() { fmt.Println(some, ordinary, text) }\n", 20_000)
	for _, count := range []int{1, 1000} {
		var secrets []string
		for i := range count {
			secrets = append(secrets, fmt.Sprintf("%x-made-up", i*7919))
		}
		redact := Redactor(secrets)
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				redact(text)
			}
		})
	}
}
