package cli

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/defs/yamltree"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/text/secret"
)

const (
	// hidden is shown in place of a value that may be a key.
	hidden = "(hidden)"
	// maxProseSetting keeps a prompt or a description from widening the whole table.
	maxProseSetting = 70
)

// onlyVariable matches a value that only names an environment variable.
var onlyVariable = regexp.MustCompile(`^\$\{\w+\}$`)

func newConfigCommand(inv *Invocation) *cobra.Command {
	var flags RunFlags
	show := &cobra.Command{
		Use:   "show",
		Short: "Show the settings and where each came from, without keys",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := flags.loadConfig(inv, cmd)
			if err != nil {
				return err
			}
			for name, server := range config.MCP {
				config.MCP[name] = server.Shown()
			}
			settings := shownSettings(config, inv.Env)
			noteUnused(inv, config)
			inv.PrintList(settings, settingsTable(settings), "")
			return nil
		},
	}
	flags.addForTask(inv, show)
	schema := &cobra.Command{
		Use:     "schema",
		Short:   "Print the JSON Schema of muster.yaml, for editors",
		Example: "  muster config schema > muster.schema.json",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			_, err := inv.Stdout.Write(configs.Schema())
			return err
		},
	}
	return newGroup("config", "Show the settings, or their JSON Schema", show, schema)
}

// shownSettings returns the settings that are worth listing, with their secrets hidden.
func shownSettings(config *configs.Config, env configs.Env) []setting {
	var settings []setting
	for _, s := range describeSettings(yamltree.Flatten(config), config.Origins) {
		switch {
		case isUnlisted(s, config):
			continue
		case strings.HasPrefix(s.Key, "providers.") && strings.Contains(s.Key, ".headers."):
			s.Value = hidden
		case strings.HasPrefix(s.Key, "hooks."):
			settings = append(settings, hookSettings(s)...)
			continue
		case strings.HasPrefix(s.Key, "mcp."):
			s = serverSetting(s, config)
		case strings.HasSuffix(s.Key, ".base_url"):
			s.Value = secret.CleanURL(s.Value.(string))
		case strings.HasSuffix(s.Key, ".key_env"), strings.HasSuffix(s.Key, ".key_env_also"):
			s.Value = keyState(env, s.Value.(string))
		}
		settings = append(settings, s)
	}
	if address := env.Get("OPENAI_BASE_URL"); address != "" {
		settings = append(settings, setting{Key: "OPENAI_BASE_URL", Value: secret.CleanURL(address), Source: "environment"})
	}
	if env.Get("OPENAI_API_KEY") != "" {
		settings = append(settings, setting{Key: "OPENAI_API_KEY", Value: hidden, Source: "environment"})
	}
	return settings
}

// isUnlisted reports whether config show leaves out a setting: an agent type's prompts and
// built-in values, which muster agents show has, and the presets of providers that no file changes.
func isUnlisted(s setting, config *configs.Config) bool {
	if strings.HasPrefix(s.Key, "agents.") {
		fromFile := strings.Contains(s.Source, ":") // as in "muster.yaml:12"
		return !fromFile || strings.HasSuffix(s.Key, ".prompt")
	}
	if key, ok := strings.CutPrefix(s.Key, "providers."); ok {
		provider, _, _ := strings.Cut(key, ".")
		return config.Origins["providers."+provider] == ""
	}
	return false
}

// noteUnused names the settings that a run would go without.
func noteUnused(inv *Invocation, config *configs.Config) {
	ignored := config.Ignored()
	for _, g := range ignored {
		inv.Note(fmt.Sprintf("%s: ignored %s until you run muster trust", g.Origin, g.Key))
	}
	for _, name := range slices.Sorted(maps.Keys(config.UnusableMCP)) {
		key := "mcp." + name
		noted := slices.ContainsFunc(ignored, func(g configs.Grant) bool { return g.Key == key })
		if !noted {
			inv.Note(fmt.Sprintf("left out %s: %s", strings.TrimSuffix(key, "."), config.UnusableMCP[name]))
		}
	}
}

// setting is one value and where it came from.
type setting struct {
	Key    string `json:"key"`
	Value  any    `json:"value"`
	Source string `json:"source"`
}

func describeSettings(values []yamltree.Setting, origins map[string]string) []setting {
	settings := make([]setting, len(values))
	for i, v := range values {
		source := cmp.Or(origins[v.Key], "default")
		if strings.HasPrefix(source, "builtin:") {
			source = "builtin"
		}
		settings[i] = setting{Key: v.Key, Value: v.Value, Source: source}
	}
	return settings
}

func settingsTable(settings []setting) [][]string {
	rows := [][]string{{"KEY", "VALUE", "FROM"}}
	for _, s := range settings {
		value := fmt.Sprint(s.Value)
		if list, ok := s.Value.([]string); ok {
			value = "[" + strings.Join(list, ", ") + "]"
		} else if s.Key == "prompt" || strings.HasSuffix(s.Key, "prompt_append") || s.Key == "description" {
			value = text.Clip(value, maxProseSetting)
		}
		rows = append(rows, []string{s.Key, value, s.Source})
	}
	return rows
}

// hookSettings spreads a list of hooks into one setting for each key that is set.
func hookSettings(list setting) []setting {
	var settings []setting
	hooks, _ := list.Value.([]configs.Hook)
	for i, hook := range hooks {
		for _, v := range yamltree.Flatten(hook) {
			key := fmt.Sprintf("%s.%d.%s", list.Key, i, v.Key)
			settings = append(settings, setting{Key: key, Value: v.Value, Source: list.Source})
		}
	}
	return settings
}

// serverSetting prepares a setting of an MCP server to be shown.
func serverSetting(s setting, config *configs.Config) setting {
	// Any variable may hold a key, whatever its name.
	value, _ := s.Value.(string)
	if strings.Contains(s.Key, ".env.") && !onlyVariable.MatchString(value) {
		s.Value = hidden
	}
	// A server from .mcp.json has an origin only as a whole, so look at the parent keys, up to mcp.NAME.
	key := s.Key
	for s.Source == "default" && strings.Count(key, ".") > 1 {
		key = key[:strings.LastIndexByte(key, '.')]
		s.Source = cmp.Or(config.Origins[key], s.Source)
	}
	return s
}

// keyState says whether a variable is set. A name with lower-case letters may be a key
// that was pasted in place of its variable's name, so it is hidden.
func keyState(env configs.Env, variable string) string {
	switch {
	case env.Get(variable) != "":
		return variable + " (set)"
	case variable != strings.ToUpper(variable):
		return hidden
	}
	return variable + " (not set)"
}
