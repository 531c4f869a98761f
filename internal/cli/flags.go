package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/muster/muster/internal/text"
)

// explainFlagError adds the accepted values to the flag library's errors.
func explainFlagError(cmd *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		var names []string
		cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
		return fmt.Errorf("%w; %s", err, text.Choices("--"+unknown.GetSpecifiedName(), names))
	}
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		accepted := map[string]string{
			"float64":  "a number, such as 2.50",
			"int":      "a whole number",
			"duration": "a duration with a unit, such as 90s, 30m or 1h30m",
		}[invalid.GetFlag().Value.Type()]
		if accepted != "" {
			return fmt.Errorf("--%s must be %s, not %q", invalid.GetFlag().Name, accepted, invalid.GetValue())
		}
	}
	return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
}
