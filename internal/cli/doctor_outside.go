package cli

import (
	"fmt"
	"strings"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/app/commands"
)

// checkOutside checks the types that have a command, and offers a stanza for each installed agent that has no type. It starts none.
func checkOutside(project *app.Project) []diagnosis {
	policy := project.Commands()
	var report []diagnosis
	hasType := map[string]bool{}
	for _, t := range project.Types().All() {
		if t.Outside() {
			hasType[commands.Known(t).Name] = true
			report = append(report, checkProgram(policy, t))
		}
	}
	usersFile, _ := configs.FindUsersFile(policy.Env) // the project has loaded it
	for _, known := range commands.KnownAgents() {
		d := diagnosis{Name: "outside", Level: levelOK}
		switch {
		case hasType[known.Name]:
			continue
		case policy.FindProgram(known.Command[0]) != "":
			d.Message = fmt.Sprintf("%s is installed; to use it as a worker, add this to your settings in %s", known.Title, usersFile)
			d.Details = strings.Split(known.Stanza(), "\n")
		case known.Adapts != "" && policy.FindProgram(known.Adapts) != "":
			d.Message = fmt.Sprintf("%s is installed; to use it as a worker, first run npm install -g %s", known.Title, known.Package)
		default:
			continue
		}
		report = append(report, d)
	}
	return report
}

func checkProgram(policy commands.Policy, t agenttypes.Type) diagnosis {
	if err := policy.CheckOutside(t, t.Writer()); err != nil {
		return diagnosis{Name: "outside", Level: levelError, Message: t.Name + " cannot start: " + err.Error()}
	}
	d := diagnosis{Name: "outside", Level: levelOK, Message: t.Name + " runs " + quoteIfUnprintable(policy.FindProgram(t.Command[0]))}
	hosts := policy.OutsideHosts(t)
	switch {
	case !policy.Confined():
		d.Level = levelWarning
		d.Details = []string{"there is no sandbox, so it needs a rule, an approval or --yes, and then has all your rights"}
	case commands.HasNetwork(t):
		d.Details = []string{"it has the whole network"}
	case len(hosts.Hosts) == 0:
		d.Level = levelWarning
		d.Details = []string{"it reaches no host; list its provider's in " + hosts.Setting}
	default:
		d.Details = []string{"it reaches only " + hosts.String()}
	}
	return d
}
