package adapter

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2/bedrock"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/smithy-go/logging"

	"github.com/muster/muster/configs"
)

// Bedrock is Amazon's [Cloud]. Without a key, it signs requests with what AWS's usual search for credentials finds.
type Bedrock struct {
	Region string
	// Env gives the access key, the profile and its files. For rarer sources, the search reads this process's variables.
	Env configs.Env

	source aws.CredentialsProvider // nil until the first sign-in
}

// BedrockRegion returns the region that env or its AWS profile names, or "". It only reads files.
func BedrockRegion(env configs.Env) string {
	if region := cmp.Or(env.Get("AWS_REGION"), env.Get("AWS_DEFAULT_REGION")); region != "" {
		return region
	}
	name := cmp.Or(env.Get("AWS_PROFILE"), config.DefaultSharedConfigProfile)
	profile, _ := config.LoadSharedConfigProfile(context.Background(), name, func(o *config.LoadSharedConfigOptions) {
		o.ConfigFiles, o.CredentialsFiles = profileFiles(env)
	}) // a missing profile names no region
	return profile.Region
}

func profileFiles(env configs.Env) (settings, keys []string) {
	dir := filepath.Join(env.Home(), ".aws")
	settings = []string{cmp.Or(env.Get("AWS_CONFIG_FILE"), filepath.Join(dir, "config"))}
	keys = []string{cmp.Or(env.Get("AWS_SHARED_CREDENTIALS_FILE"), filepath.Join(dir, "credentials"))}
	return settings, keys
}

func (*Bedrock) howToSignIn() string {
	return "run aws sso login, or set AWS_PROFILE, AWS_BEARER_TOKEN_BEDROCK, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
}

func (b *Bedrock) signIn(ctx context.Context, cfg Config) (access, error) {
	if cfg.Key != "" {
		settings := aws.Config{Region: b.Region, BearerAuthTokenProvider: bedrock.NewStaticBearerTokenProvider(cfg.Key)}
		// The SDK would prefer this process's variable, which may hold another provider's key.
		return access{options: []option.RequestOption{bedrock.WithConfig(settings), withBearer(cfg.Key)}}, nil
	}
	if b.source == nil {
		source, err := b.findCredentials(ctx)
		if err != nil {
			return access{}, err
		}
		b.source = source
	}
	keys, err := b.source.Retrieve(ctx)
	if _, fromProgram := errors.AsType[*processcreds.ProviderError](err); fromProgram {
		// That error quotes the program's output, which may hold keys.
		return access{}, errors.New("the profile's credential_process failed, or printed no valid credentials")
	}
	if err != nil {
		return access{}, err
	}
	settings := aws.Config{Region: b.Region, Credentials: credentials.StaticCredentialsProvider{Value: keys}}
	return access{
		options: []option.RequestOption{bedrock.WithConfig(settings)},
		secrets: []string{keys.SessionToken, keys.SecretAccessKey, keys.AccessKeyID},
	}, nil
}

// findCredentials returns a source that keeps its credentials until they are about to expire.
func (b *Bedrock) findCredentials(ctx context.Context) (aws.CredentialsProvider, error) {
	id := b.Env.Get("AWS_ACCESS_KEY_ID")
	secret := b.Env.Get("AWS_SECRET_ACCESS_KEY")
	if id != "" && secret != "" {
		return credentials.NewStaticCredentialsProvider(id, secret, b.Env.Get("AWS_SESSION_TOKEN")), nil
	}
	settings, keys := profileFiles(b.Env)
	found, err := config.LoadDefaultConfig(ctx,
		config.WithRegion(b.Region),
		config.WithSharedConfigProfile(b.Env.Get("AWS_PROFILE")),
		config.WithSharedConfigFiles(settings),
		config.WithSharedCredentialsFiles(keys),
		config.WithLogger(logging.Nop{}),
		config.WithCredentialsCacheOptions(func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = time.Minute }),
	)
	return found.Credentials, err
}
