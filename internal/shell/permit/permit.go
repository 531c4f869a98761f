// Package permit decides whether an agent may run a command.
package permit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/muster/muster/internal/shell/shellrule"
	"github.com/muster/muster/internal/text"
)

// Config holds the rules of a whole run. They have been checked already.
type Config struct {
	Allow, Ask, Deny []string
	// Confined says that commands run in the sandbox, so that they need no rule.
	Confined bool
	// Approve asks the user, and is called once at a time. Nil means that nobody is there.
	Approve func(ctx context.Context, q Question) bool
}

// Request is one agent's wish to run a command.
type Request struct {
	Agent, Command string
	// Granted are the type's own entries for bash, and Denied its own deny rules.
	Granted, Denied []string
	// Trusted says that the user stands behind Granted, so that its patterns also count as allow rules.
	Trusted bool
}

// Question is a request that the rules leave to the user.
type Question struct {
	Agent, Command string
	// Reason says why the user is asked, and Rules would allow the command without asking.
	Reason string
	Rules  []string
}

// Unasked is the refusal of a question that nobody was there to answer.
type Unasked struct{ Question }

func (u Unasked) Error() string {
	return fmt.Sprintf("this command needs approval (%s), and nobody is there to give it; %s. "+
		"Go on without it, and say what you could not do", u.Reason, u.remedy())
}

// noticeWidth is enough of a command to recognize it, and about one line of a terminal.
const noticeWidth = 120

// Notice is the refusal as the user should hear of it.
func (u Unasked) Notice() string {
	command := text.Clip(text.OneLine(u.Command), noticeWidth)
	return fmt.Sprintf("`%s` was refused: %s, and nobody is there to approve it; %s", command, u.Reason, u.remedy())
}

func (u Unasked) remedy() string {
	if len(u.Rules) == 0 {
		return "--yes allows it"
	}
	return "adding " + strings.Join(u.Rules, ", ") + " to permissions.allow allows it, and so does --yes"
}

// Gate judges the commands of a whole tree of agents, and asks about each command once.
// It is safe for concurrent use.
type Gate struct {
	config           Config
	allow, ask, deny []shellrule.Rule

	turn    *semaphore.Weighted // guards answers
	answers map[string]bool
}

// New returns a gate that has asked nothing yet.
func New(c Config) *Gate {
	return &Gate{
		config:  c,
		allow:   parse(c.Allow),
		ask:     parse(c.Ask),
		deny:    parse(c.Deny),
		turn:    semaphore.NewWeighted(1),
		answers: map[string]bool{},
	}
}

func parse(entries []string) []shellrule.Rule {
	var rules []shellrule.Rule
	for _, entry := range entries {
		if rule, err := shellrule.ParseRule(entry); err == nil {
			rules = append(rules, rule)
		}
	}
	return rules
}

// Check returns nil if the command may run, and otherwise an error that is written for the agent.
func (g *Gate) Check(ctx context.Context, r Request) error {
	q, err := g.judge(r)
	if err != nil || q == nil {
		return err
	}
	return g.Ask(ctx, *q)
}

// Ask is [Gate.Check] for something that no rule can allow.
func (g *Gate) Ask(ctx context.Context, q Question) error {
	if g.config.Approve == nil {
		return Unasked{Question: q}
	}
	if err := g.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer g.turn.Release(1)
	approved, asked := g.answers[q.Command]
	if !asked {
		approved = g.config.Approve(ctx, q)
		if ctx.Err() != nil {
			return ctx.Err() // no answer was given
		}
		g.answers[q.Command] = approved
	}
	if !approved {
		return errors.New("the user did not approve this command. Do not repeat it; find another way, or say what you could not do")
	}
	return nil
}

const unconfined = "there is no sandbox"

// judge returns neither a question nor an error for a command that may simply run.
func (g *Gate) judge(r Request) (*Question, error) {
	deny := slices.Concat(g.deny, parse(r.Denied))
	granted := parse(r.Granted)
	unrestricted := slices.Contains(r.Granted, "bash") && len(deny) == 0 && len(g.ask) == 0
	if unrestricted && (g.config.Confined || slices.Contains(g.config.Allow, "bash")) {
		return nil, nil
	}
	q := &Question{Agent: r.Agent, Command: r.Command, Reason: unconfined}
	line, err := shellrule.Parse(r.Command)
	if err != nil && unrestricted {
		return q, nil
	}
	if err != nil {
		return nil, fmt.Errorf("the command cannot be checked against your rules: %w. Write it more simply", err)
	}
	if rule, part, found := line.Matching(deny); found {
		return nil, fmt.Errorf("`%s` is denied to you by the rule %s. Do not try to get round it", part, rule)
	}
	if part, ok := line.Uncovered(granted); !ok {
		return nil, fmt.Errorf("`%s` is not among the commands that you may run: %s", part, strings.Join(r.Granted, ", "))
	}

	var own []shellrule.Rule
	if r.Trusted {
		own = parse(slices.DeleteFunc(slices.Clone(r.Granted), func(rule string) bool { return rule == "bash" }))
	}
	if g.runsUnasked(line, g.allow, own) {
		return nil, nil
	}
	askRule, _, asks := line.Asking(g.ask, g.allow)
	if asks {
		q.Reason = "permissions.ask has " + askRule.String()
	}
	// The user is offered the first of these that would be enough.
	suggested := line.Suggest()
	exception := []string{askRule.String()}
	for _, rules := range [][]string{suggested, exception, slices.Concat(suggested, exception)} {
		if g.runsUnasked(line, slices.Concat(g.allow, parse(rules)), own) {
			q.Rules = rules
			break
		}
	}
	return q, nil
}

// runsUnasked reports whether line needs no approval, given the run's allow rules and the agent type's own.
func (g *Gate) runsUnasked(line *shellrule.Line, allow, own []shellrule.Rule) bool {
	if _, _, asks := line.Asking(g.ask, allow); asks {
		return false
	}
	_, covered := line.Uncovered(slices.Concat(allow, own))
	return covered || g.config.Confined
}
