package cli

import (
	_ "embed"
	"fmt"
	"os"
	"strings"
	"text/template"

	"github.com/spf13/cobra"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/workspace/detect"
)

//go:embed init.yaml.tmpl
var initTemplate string

func newInitCommand(inv *Invocation) *cobra.Command {
	return &cobra.Command{
		Use:   "init",
		Short: "Write a muster.yaml with this project's test and setup commands",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if info, err := os.Stat(inv.Dir); err != nil || !info.IsDir() {
				return fmt.Errorf("%s is not a folder; name the project's folder", inv.Dir)
			}
			detected := detect.Dir(inv.Dir)
			tmpl := template.Must(template.New("").Parse(initTemplate))
			var content strings.Builder
			if err := tmpl.Execute(&content, detected); err != nil {
				return err
			}
			path, err := configs.FindProjectFile(inv.Dir)
			if err != nil {
				return err
			}
			if err := createFile(path, content.String()); err != nil {
				return err
			}
			inNewFile := func(g configs.Grant) bool { return strings.HasPrefix(g.Origin, path+":") }
			if _, err := trustGrants(inv, inNewFile); err != nil {
				inv.Note(fmt.Sprintf("run muster trust once this is put right: %v", err))
			}
			advice := "No test command was found; set verify in it."
			if detected.Verify != "" {
				advice = "Changes will be verified with: " + detected.Verify
			}
			printCreated(inv, path, advice)
			return nil
		},
	}
}
