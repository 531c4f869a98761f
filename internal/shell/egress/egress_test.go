package egress

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A fakeNetwork answers every look-up from a table, and joins every connection to one server of the test's.
type fakeNetwork struct {
	names            map[string]string // addresses, with spaces between
	server           string
	lookups, dialled []string
}

func (n *fakeNetwork) policy(hosts ...string) Policy {
	lookup := func(_ context.Context, _, host string) (found []netip.Addr, err error) {
		n.lookups = append(n.lookups, host)
		for address := range strings.FieldsSeq(n.names[host]) {
			found = append(found, netip.MustParseAddr(address))
		}
		if found == nil {
			return nil, errors.New("no such host")
		}
		return found, nil
	}
	connect := func(_ context.Context, network, address string) (net.Conn, error) {
		n.dialled = append(n.dialled, address)
		return net.Dial(network, n.server)
	}
	return Policy{Hosts: hosts, lookup: lookup, connect: connect}
}

func get(transport http.RoundTripper, address string) string {
	response, err := (&http.Client{Transport: transport}).Get(address)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", string(body))
}

func contains(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%q lacks %q", got, want)
	}
}

var hello = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	if to := r.URL.Query().Get("to"); to != "" {
		http.Redirect(w, r, to, http.StatusFound)
	}
	fmt.Fprint(w, "hello ", r.Host)
})

func TestList(t *testing.T) {
	p := Policy{Hosts: []string{"A.test", "*.b.test:443", "127.0.0.1:8080", "[::1]:81", "10.1.0.0/16"}}
	for target, want := range map[string]bool{
		"a.test:1": true, "A.TEST.:1": true, "x.a.test:1": false, "xa.test:1": false, "a.test.c.test:1": false,
		"x.y.b.test:443": true, "b.test:443": false, "xb.test:443": false, "x.b.test:80": false, "\u0130.b.test:443": false, "x\x00.b.test:443": false,
		"127.0.0.1:8080": true, "localhost:8080": true, "[::ffff:127.0.0.1]:8080": true, "127.0.0.1:8081": false, "[::1]:81": true,
		"10.1.2.3:5": true, "10.2.0.1:5": false,
	} {
		host, port, _ := net.SplitHostPort(target)
		if got := p.Allows(host, parsePort(port)); got != want {
			t.Errorf("%q: %t", target, got)
		}
	}
	for _, host := range []string{"127.0.0.1", "localhost", "2130706433", "0x7f.1", "192.0.2.1", ""} {
		if (Policy{Hosts: []string{"*"}}).Allows(host, 80) {
			t.Errorf("* covers %q", host)
		}
	}
	for _, entry := range []string{"", "https://a.test", "a.test/x", "a.test:0", "a.test:x", "a*.test", "*a.test", "a b", "1.2.3"} {
		if Check(entry) == nil {
			t.Errorf("%q passed", entry)
		}
	}
}

func FuzzEntry(f *testing.F) {
	f.Add("*.a.test:80")
	f.Add("[::1]:1")
	f.Fuzz(func(t *testing.T, entry string) {
		r, ok := parseRule(entry)
		if (Policy{Hosts: []string{entry}}).Allows("127.0.0.1", 80) && (!ok || r.addresses == nil) {
			t.Errorf("%q covers an address without naming one", entry)
		}
	})
}

// The route is only worked out here. Nothing is dialled.
func TestANameLeadsOnlyToPublicOrListedAddresses(t *testing.T) {
	for address := range strings.FieldsSeq("127.0.0.1 ::1 0.0.0.0 10.0.0.1 192.168.0.1 169.254.0.1 100.64.0.1 fe80::1 fd00::1 ::ffff:10.0.0.1 64:ff9b::a00:1 224.0.0.1") {
		n := &fakeNetwork{names: map[string]string{"a.test": address}}
		_, err := n.policy("a.test").route(t.Context(), "http", "a.test", 80)
		if _, refused := errors.AsType[Refusal](err); !refused {
			t.Errorf("%s: %v", address, err)
		}
		if _, err := n.policy("a.test", address).route(t.Context(), "http", "a.test", 80); err != nil {
			t.Errorf("%s, listed: %v", address, err)
		}
	}
	own := netip.MustParseAddr("192.0.2.1")
	if !isPublic(own, nil) || isPublic(own, []netip.Addr{own}) {
		t.Error("an address must be public unless it is the machine's")
	}
}

func TestANameIsResolvedOnceAndRedirectsAreJudged(t *testing.T) {
	server := httptest.NewServer(hello)
	defer server.Close()
	n := &fakeNetwork{names: map[string]string{"a.test": "10.0.0.1 203.0.113.7"}, server: server.Listener.Addr().String()}
	contains(t, get(n.policy("a.test"), "http://a.test/?to=http://b.test/"), `"b.test:80", which is not in `+"`sandbox.hosts`")
	if !slices.Equal(n.lookups, []string{"a.test"}) || !slices.Equal(n.dialled, []string{"203.0.113.7:80"}) {
		t.Errorf("looked up %v, dialled %v", n.lookups, n.dialled)
	}
	contains(t, get(n.policy("a.test"), "http://a.test/?to=/next"), "200 hello a.test")
}

func serveProxy(t *testing.T, p Policy, login *url.Userinfo) *url.URL {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go p.ServeProxy(t.Context(), listener, login, func(error) {})
	return &url.URL{Scheme: "http", Host: listener.Addr().String(), User: login}
}

func TestTheProxyWantsItsLoginAndKeepsToTheList(t *testing.T) {
	listed := httptest.NewTLSServer(hello)
	defer listed.Close()
	other := httptest.NewServer(hello)
	defer other.Close()
	proxy := serveProxy(t, Policy{Hosts: []string{listed.Listener.Addr().String()}}, url.UserPassword("u", "p"))
	client := &http.Transport{Proxy: http.ProxyURL(proxy), TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}
	contains(t, get(client, listed.URL), "200 hello")
	contains(t, get(client, other.URL), "403 muster refused")
	contains(t, get(client, "https://"+other.Listener.Addr().String()), "Forbidden")
	proxy.User = nil
	contains(t, get(client, listed.URL), "Proxy Authentication Required")
}

func TestTheUsersProxyAndCertificatesAreUsed(t *testing.T) {
	server := httptest.NewTLSServer(hello)
	defer server.Close()
	const name = "example.com" // the test certificate's; the fake network alone hears of it
	far := &fakeNetwork{names: map[string]string{name: "203.0.113.7"}, server: server.Listener.Addr().String()}
	upstream := serveProxy(t, far.policy(name), url.UserPassword("ada", "pw"))
	bundle := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	near := &fakeNetwork{server: upstream.Host}
	env := map[string]string{"https_proxy": upstream.String()}
	p := near.policy(name)
	p.Getenv = func(name string) string { return env[name] }
	contains(t, get(p, "https://"+name), "certificate")
	env["SSL_CERT_FILE"] = bundle
	contains(t, get(p, "https://"+name), "200 hello "+name)
	command := &http.Transport{Proxy: http.ProxyURL(serveProxy(t, p, nil)), TLSClientConfig: p.tlsConfig(), DisableKeepAlives: true}
	contains(t, get(command, "https://"+name), "200 hello "+name)
	contains(t, get(p, "https://b.test"), "not in")
}
