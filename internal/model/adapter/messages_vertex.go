package adapter

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/workers"
)

const googleScope = "https://www.googleapis.com/auth/cloud-platform"

// Vertex is Google's [Cloud]. Without a key, which is an access token, it uses the application default credentials.
// The SDK's package for Vertex would link gRPC, so requests are rewritten here.
type Vertex struct {
	Region string
	// Project defaults to that of the credentials.
	Project string
	// Env may name a file of credentials. Otherwise the search goes by this process's variables.
	Env configs.Env

	found *google.Credentials // nil until the first sign-in
}

func (*Vertex) howToSignIn() string {
	return "run gcloud auth application-default login, or set GOOGLE_APPLICATION_CREDENTIALS"
}

func (v *Vertex) signIn(ctx context.Context, cfg Config) (access, error) {
	token := cfg.Key
	project := v.Project
	if token == "" {
		fresh, err := v.token(ctx, cfg.HTTPClient)
		if err != nil {
			return access{}, err
		}
		token = fresh.AccessToken
		project = cmp.Or(project, v.found.ProjectID, gjson.GetBytes(v.found.JSON, "quota_project_id").Str)
	}
	if project == "" {
		return access{}, failure(workers.KindAuth, "Vertex needs a Google Cloud project; set GOOGLE_CLOUD_PROJECT")
	}
	route := fmt.Sprintf("/projects/%s/locations/%s/publishers/anthropic/models/%s:streamRawPredict",
		url.PathEscape(project), url.PathEscape(v.Region), url.PathEscape(cfg.Model))
	rewrite := option.WithMiddleware(func(req *http.Request, next option.MiddlewareNext) (*http.Response, error) {
		if err := rewriteForVertex(req, route); err != nil {
			return nil, err
		}
		return next(req)
	})
	return access{options: []option.RequestOption{rewrite, withBearer(token)}, secrets: []string{token}}, nil
}

// token returns the last token, or a new one if that is about to expire.
func (v *Vertex) token(ctx context.Context, client *http.Client) (*oauth2.Token, error) {
	if v.found == nil {
		// The credentials keep this context for every later token.
		bounded := &http.Client{Transport: client.Transport, Timeout: signInTime}
		ctx = context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, bounded)
		found, err := v.findCredentials(ctx)
		if err != nil {
			return nil, err
		}
		v.found = found
	}
	return v.found.TokenSource.Token()
}

func (v *Vertex) findCredentials(ctx context.Context) (*google.Credentials, error) {
	file := v.Env.Get("GOOGLE_APPLICATION_CREDENTIALS")
	if file == "" {
		return google.FindDefaultCredentials(ctx, googleScope)
	}
	data, err := os.ReadFile(file)
	if err != nil {
		// The name is left out, since people put the file's contents in that variable.
		return nil, fmt.Errorf("GOOGLE_APPLICATION_CREDENTIALS names no file that can be read: %w", errors.Unwrap(err))
	}
	kind := google.CredentialsType(gjson.GetBytes(data, "type").Str) // the user chose the file, so any type will do
	return google.CredentialsFromJSONWithType(ctx, data, kind, googleScope)
}

// rewriteForVertex moves the model from the body to the route, and the API's version from its header to the body.
func rewriteForVertex(req *http.Request, route string) error {
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return err
	}
	body, _ = sjson.DeleteBytes(body, "model") // this fails only for a malformed path
	if !gjson.GetBytes(body, "anthropic_version").Exists() {
		body, _ = sjson.SetBytes(body, "anthropic_version", req.Header.Get("Anthropic-Version"))
	}
	req.Header.Del("Anthropic-Version")
	req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	req.Body = io.NopCloser(bytes.NewReader(body))
	req.ContentLength = int64(len(body))
	req.URL.RawPath = strings.TrimSuffix(req.URL.EscapedPath(), messagesRoute) + route
	req.URL.Path, err = url.PathUnescape(req.URL.RawPath)
	return err
}
