package provider

import (
	"cmp"
	"fmt"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/model/adapter"
	"github.com/muster/muster/internal/model/known"
	"github.com/muster/muster/internal/text"
)

// regionName keeps a region from leading to another host.
var regionName = text.Regexp(`^[a-z][a-z0-9-]*$`)

// viaCloud completes the route of a provider that is Bedrock or Vertex. It looks for no credentials.
// A route without a model is only for a list of models, and needs no region.
func (p *Pool) viaCloud(name string, r route, setting string) (route, error) {
	if r.API != configs.APIAnthropic {
		return r, fmt.Errorf("providers.%s has a cloud, so its api must be anthropic", name)
	}
	if r.endpoint.Model == "" {
		return r, nil
	}
	var region, address string
	switch r.Cloud {
	case configs.CloudBedrock:
		region = r.Region
		if region == "" {
			region = adapter.BedrockRegion(p.Env)
		}
		address = "https://bedrock-runtime." + region + ".amazonaws.com"
		r.endpoint.Cloud = &adapter.Bedrock{Region: region, Env: p.Env}
	default:
		region = cmp.Or(r.Region, p.Env.Get("CLOUD_ML_REGION"), p.Env.Get("GOOGLE_CLOUD_LOCATION"), "global")
		address = vertexAddress(region)
		project := cmp.Or(r.Project, p.Env.Get("ANTHROPIC_VERTEX_PROJECT_ID"), p.Env.Get("GOOGLE_CLOUD_PROJECT"))
		r.endpoint.Cloud = &adapter.Vertex{Region: region, Project: project, Env: p.Env}
	}
	if region == "" {
		return r, fmt.Errorf("the model %s/%s needs a region; set AWS_REGION, or providers.%[1]s.region", name, r.endpoint.Model)
	}
	if !regionName().MatchString(region) {
		return r, fmt.Errorf("the region of %s is %q; it must be a name such as us-east-1 or us-east5", name, region)
	}
	r.endpoint.BaseURL = cmp.Or(r.endpoint.BaseURL, address)
	return r, checkURL(r.endpoint.BaseURL, setting)
}

func vertexAddress(region string) string {
	switch region {
	case "global":
		return "https://aiplatform.googleapis.com"
	case "us", "eu":
		return "https://aiplatform." + region + ".rep.googleapis.com"
	}
	return "https://" + region + "-aiplatform.googleapis.com"
}

// cloudModels returns the table's models under the ids that a cloud gives them. The clouds list none at their routes for Claude.
func cloudModels(cloud string) []string {
	if cloud == configs.CloudBedrock {
		return known.BedrockModels()
	}
	return known.VertexModels()
}

// Vendor returns the preset of the vendor whose model has exactly this id, or "".
func Vendor(id string) string { return presetAt(known.Host(id)) }
