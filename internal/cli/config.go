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

func (a *program) configCommand() *cobra.Command {
	var f runFlags
	show := &cobra.Command{
		Use: "show", Short: "Show the settings and where each came from, without keys", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.showConfig(cmd, f) },
	}
	a.addRunFlags(show, &f)
	return group("config", "Show the settings, or their JSON Schema", show, &cobra.Command{
		Use: "schema", Short: "Print the JSON Schema of muster.yaml, for editors", Args: cobra.NoArgs,
		Example: "  muster config schema > muster.schema.json",
		RunE:    func(*cobra.Command, []string) error { _, err := a.Stdout.Write(configs.Schema()); return err },
	})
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
		settings[i] = setting{v.Key, v.Value, cmp.Or(origins[v.Key], "default")}
		if strings.HasPrefix(settings[i].Source, "builtin:") {
			settings[i].Source = "builtin"
		}
	}
	return settings
}

func (a *program) printSettings(settings []setting) {
	const maxValue = 70
	rows := [][]string{{"KEY", "VALUE", "FROM"}}
	for _, s := range settings {
		value := fmt.Sprint(s.Value)
		if list, ok := s.Value.([]string); ok {
			value = "[" + strings.Join(list, ", ") + "]"
		} else if s.Key == "prompt" || s.Key == "description" {
			value = text.Clip(value, maxValue)
		}
		rows = append(rows, []string{s.Key, value, s.Source})
	}
	a.printTable(rows)
}

func (a *program) showConfig(cmd *cobra.Command, f runFlags) error {
	config, err := a.loadConfig()
	if err != nil {
		return err
	}
	if err := f.apply(cmd, config); err != nil {
		return err
	}
	for name, server := range config.MCP {
		config.MCP[name] = server.Shown()
	}
	var settings []setting
	for _, s := range describeSettings(yamltree.Flatten(config), config.Origins) {
		switch {
		case strings.HasPrefix(s.Key, "agents.") && (!strings.Contains(s.Source, ":") || strings.HasSuffix(s.Key, ".prompt")):
			continue // muster agents show has them
		case strings.HasPrefix(s.Key, "providers.") && config.Origins[strings.Join(strings.SplitN(s.Key, ".", 3)[:2], ".")] == "":
			continue // a preset that no file tunes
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
			s.Value = a.keyState(s.Value.(string))
		}
		settings = append(settings, s)
	}
	if address := a.Env.Get("OPENAI_BASE_URL"); address != "" {
		settings = append(settings, setting{"OPENAI_BASE_URL", secret.CleanURL(address), "environment"})
	}
	if a.Env.Get("OPENAI_API_KEY") != "" {
		settings = append(settings, setting{"OPENAI_API_KEY", hidden, "environment"})
	}
	for _, g := range config.Ignored() {
		a.note(fmt.Sprintf("%s: ignored %s until you run muster trust", g.Origin, g.Key))
	}
	for _, name := range slices.Sorted(maps.Keys(config.UnusableMCP)) {
		if !slices.ContainsFunc(config.Ignored(), func(g configs.Grant) bool { return g.Key == "mcp."+name }) {
			a.note(fmt.Sprintf("left out %s: %s", strings.TrimSuffix("mcp."+name, "."), config.UnusableMCP[name]))
		}
	}
	if a.wantsJSON() {
		a.printJSON(settings)
	} else {
		a.printSettings(settings)
	}
	return nil
}

// hookSettings spreads a list of hooks into one setting for each key that is set.
func hookSettings(list setting) (settings []setting) {
	hooks, _ := list.Value.([]configs.Hook)
	for i, hook := range hooks {
		for _, v := range yamltree.Flatten(hook) {
			settings = append(settings, setting{fmt.Sprintf("%s.%d.%s", list.Key, i, v.Key), v.Value, list.Source})
		}
	}
	return settings
}

const hidden = "(hidden)"

// serverSetting hides a variable's value unless it only names another, since a key may go by any name.
// It gives the keys of a server in .mcp.json the place of the server.
func serverSetting(s setting, config *configs.Config) setting {
	if value, _ := s.Value.(string); strings.Contains(s.Key, ".env.") && !onlyVariable.MatchString(value) {
		s.Value = hidden
	}
	for key := s.Key; s.Source == "default" && strings.Count(key, ".") > 1; {
		key = key[:strings.LastIndexByte(key, '.')]
		s.Source = cmp.Or(config.Origins[key], s.Source)
	}
	return s
}

var onlyVariable = regexp.MustCompile(`^\$\{\w+\}$`)

// keyState says whether a key is there. A key pasted in place of its variable's name is not repeated.
func (a *program) keyState(variable string) string {
	switch {
	case a.Env.Get(variable) != "":
		return variable + " (set)"
	case variable != strings.ToUpper(variable):
		return hidden
	}
	return variable + " (not set)"
}
