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

func (a *program) initCommand() *cobra.Command {
	return &cobra.Command{
		Use: "init", Short: "Write a muster.yaml with this project's test and setup commands", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if info, err := os.Stat(a.dir); err != nil || !info.IsDir() {
				return fmt.Errorf("%s is not a folder; name the project's folder", a.dir)
			}
			found := detect.Dir(a.dir)
			var content strings.Builder
			if err := template.Must(template.New("").Parse(initTemplate)).Execute(&content, found); err != nil {
				return err
			}
			path := filepath.Join(a.dir, configs.ProjectFile)
			if err := createFile(path, content.String()); err != nil {
				return err
			}
			if _, err := a.trust(func(g configs.Grant) bool { return strings.HasPrefix(g.Origin, path+":") }); err != nil {
				a.note(fmt.Sprintf("run muster trust once this is put right: %v", err))
			}
			advice := "No test command was found; set verify in it."
			if found.Verify != "" {
				advice = "Changes will be verified with: " + found.Verify
			}
			a.printCreated(path, advice)
			return nil
		},
	}
}
