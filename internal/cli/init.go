package cli

import (
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"text/template"

	"github.com/spf13/cobra"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/workspace/detect"
)

//go:embed init.yaml.tmpl
var initTemplate string

type initCommand struct {
	*Invocation
}

func newInitCommand(inv *Invocation) *cobra.Command {
	c := &initCommand{Invocation: inv}
	return &cobra.Command{
		Use:   "init",
		Short: "Write a muster.yaml with this project's test and setup commands",
		Args:  cobra.NoArgs,
		RunE:  c.run,
	}
}

func (c *initCommand) run(*cobra.Command, []string) error {
	if info, err := os.Stat(c.Dir); err != nil || !info.IsDir() {
		return fmt.Errorf("%s is not a folder; name the project's folder", c.Dir)
	}
	detected := detect.Dir(c.Dir)
	tmpl := template.Must(template.New("").Parse(initTemplate))
	var content strings.Builder
	if err := tmpl.Execute(&content, detected); err != nil {
		return err
	}
	path := filepath.Join(c.Dir, configs.ProjectFile)
	if err := createFile(path, content.String()); err != nil {
		return err
	}
	inNewFile := func(g configs.Grant) bool { return strings.HasPrefix(g.Origin, path+":") }
	if _, err := trustGrants(c.Invocation, inNewFile); err != nil {
		c.Note(fmt.Sprintf("run muster trust once this is put right: %v", err))
	}
	advice := "No test command was found; set verify in it."
	if detected.Verify != "" {
		advice = "Changes will be verified with: " + detected.Verify
	}
	printCreated(c.Invocation, path, advice)
	return nil
}
