package guided

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/workers"
)

// A planner's choices.
const (
	choiceChange   = "change"
	choiceSplit    = "split"
	choiceQuestion = "question"
)

const splitChoice = `"split" if it lists independent changes to different "files",` + "\n"

// The examples keep a small model from giving every request the same kind.
var (
	planExamples = []exchange{
		{"Doors squeak when they close. Give them oil.", `{"kind": "change"}`},
		{"Describe how doors are locked.", `{"kind": "question"}`},
		{"Could you add a window?", `{"kind": "change"}`},
		{"Which doors have a lock?", `{"kind": "question"}`},
	}
	splitExamples = []exchange{
		{"Add a bell to door.rb, and ring it from house.rb.", `{"files": ["door.rb", "house.rb"], "kind": "change"}`},
		{"Paint the door in door.rb. Apart from that, raise the wall in wall.rb.", `{"files": ["door.rb", "wall.rb"], "kind": "split"}`},
	}
)

// plan takes the next step of a planner. Only the first asks the model.
func (t *turn) plan(ctx context.Context) (workers.Response, error) {
	last := t.past.last()
	switch {
	case last.kind != "":
		return say(reports(last)), nil
	case t.past.problem != "" && t.onlyAsked(): // a check that fails is no reason to edit
		return say(reports(t.past.earlier[0])), nil
	case t.past.problem != "":
		return t.dispatch(say(""), t.task.Code, "The request has been worked on, and this is left to fix:\n"+t.past.problem), nil
	case len(t.past.earlier) > 0: // the user has said more
		return t.dispatch(say(""), t.task.Code, "Do what is still missing of the user's request."), nil
	}

	named := t.Project.Named(t.task.Opening)
	q, kinds := t.planQuestion(named)
	reply, err := t.ask(ctx, q)
	if err != nil {
		return reply, err
	}
	var choice struct {
		Kind  string
		Files []string
	}
	decode(reply.Message.Text, &choice)
	parts := among(choice.Files, named)
	switch {
	case choice.Kind == choiceSplit && slices.Contains(kinds, choiceSplit) && len(parts) > 1:
		return t.split(reply, parts, named), nil
	case choice.Kind == choiceQuestion && slices.Contains(kinds, choiceQuestion):
		return t.dispatch(reply, t.task.Explorer, ""), nil
	}
	return t.dispatch(reply, t.task.Code, ""), nil
}

// planQuestion returns the request for a choice, and the kinds that it offers.
func (t *turn) planQuestion(named []string) (q question, kinds []string) {
	q = question{earlier: planExamples, text: t.task.Opening, maxTokens: maxChoiceTokens}
	kinds = []string{choiceChange}
	fields := map[string]any{}
	split := ""
	// A split is by file, so it takes two that the request names. It may also name some that must not change.
	if len(named) > 1 && len(named) <= maxChosen && !namesNewFile(t.task.Opening, named) {
		kinds = append(kinds, choiceSplit)
		fields["files"] = listOf(named, len(named))
		split = splitChoice
		q.earlier = slices.Concat(planExamples, splitExamples)
	}
	if t.task.Explorer != "" {
		kinds = append(kinds, choiceQuestion)
	}
	fields["kind"] = oneOf(kinds)
	q.system = fmt.Sprintf(prompt("plan.md"), split)
	q.schema = object(fields)
	return q, kinds
}

// namesNewFile reports whether a request names a file that is like the existing ones in its type, but is none of them.
// The parts of a split would depend on that file without seeing it.
func namesNewFile(request string, existing []string) bool {
	var names, types []string
	for _, p := range existing {
		names = append(names, path.Base(p))
		types = addNew(types, path.Ext(p))
	}
	return slices.ContainsFunc(words(request), func(word string) bool {
		return slices.Contains(types, path.Ext(word)) && !slices.Contains(names, path.Base(word))
	})
}

// dispatch adds one task to reply. With no brief, it is a hand-over.
func (t *turn) dispatch(reply workers.Response, agent, brief string) workers.Response {
	args := map[string]any{"agent": agent}
	if brief != "" {
		args["prompt"] = brief
	}
	return t.with(reply, kindTask, []workers.Call{call("task", args)})
}

// split adds a task for each part, whose file comes before those that the request only refers to.
// The parts are checked together, since one alone may not pass.
func (t *turn) split(reply workers.Response, parts, named []string) workers.Response {
	referred := slices.DeleteFunc(slices.Clone(named), func(path string) bool { return slices.Contains(parts, path) })
	var calls []workers.Call
	for i, path := range parts {
		brief := fmt.Sprintf("Do the part of the request that belongs in %s.\nWrite only that file: others do the rest.", path)
		if i == len(parts)-1 {
			brief += " If the request asks for a new file, write that too."
		}
		calls = append(calls, call("task", map[string]any{
			"agent":  t.task.Code,
			"prompt": brief,
			"files":  append([]string{path}, referred...),
			"verify": false,
		}))
	}
	return t.with(reply, kindTask, calls)
}

// onlyAsked reports whether the request was a question, and nothing has been said since.
func (t *turn) onlyAsked() bool {
	tasks := outcomes(t.past.earlier, kindTask)
	return len(tasks) == 1 && tasks[0].Agent == t.task.Explorer && len(t.past.notes) == 0
}

// reports tells the user how the tasks of a step went. The details are for those that went wrong.
func reports(s step) string {
	var texts []string
	for _, o := range s.outcomes {
		if o.result.Fault == "" && len(o.Files) > 0 {
			texts = append(texts, "A worker changed "+o.Files[0]+".")
		} else {
			texts = append(texts, o.result.Text)
		}
	}
	return strings.Join(texts, "\n\n")
}
