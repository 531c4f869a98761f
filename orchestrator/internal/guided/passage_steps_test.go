package guided

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/workers"
)

// unnamed is a project in which no text names a file.
type unnamed struct{ Project }

func (unnamed) Named(string) []string { return nil }

// migrate takes the steps on one file, with a model that turns old into new, and declines code that says "fine".
// It returns the file afterwards, and the turns that it took.
func migrate(t *testing.T, content string) (after string, turns int) {
	t.Helper()
	model := workers.ModelFunc(func(_ context.Context, req workers.Request) (workers.Response, error) {
		_, rest, _ := strings.Cut(req.Messages[len(req.Messages)-1].Text, "```txt\n")
		code, _, _ := strings.Cut(rest, "```")
		if strings.Contains(code, "fine") {
			return say("UNCHANGED: it is fine"), nil
		}
		return say(text.Fence(strings.ReplaceAll(code, "old", "new"))), nil
	})
	task := Task{Opening: "Migrate", Files: []string{"a.txt"}, Unwanted: regexp.MustCompile("old"), Window: 32000}
	steps := &Steps{
		Model: model, Role: Writer, Project: unnamed{},
		Task:     func(context.Context) Task { return task },
		Declines: func(reply string) bool { return strings.HasPrefix(reply, "UNCHANGED") },
	}
	messages := []workers.Message{{Role: workers.RoleUser, Text: task.Opening}}
	for turns = 1; ; turns++ {
		reply, err := steps.Generate(t.Context(), workers.Request{Messages: messages})
		if err != nil {
			t.Fatal(err)
		}
		if len(reply.Message.Calls) == 0 {
			return content, turns
		}
		reply.Message.Role = workers.RoleAssistant
		messages = append(messages, reply.Message)
		for _, c := range reply.Message.Calls {
			var result workers.Message
			content, result = carryOut(c, content)
			messages = append(messages, result)
		}
	}
}

// carryOut stands in for the file tools.
func carryOut(c workers.Call, content string) (after string, result workers.Message) {
	var args struct {
		Content string
		Old     string `json:"old_string"`
		New     string `json:"new_string"`
	}
	_ = json.Unmarshal(c.Args, &args) // the steps wrote them
	result.Role = workers.RoleTool
	switch {
	case c.Malformed != "" || c.Name == "edit" && strings.Count(content, args.Old) != 1:
		result.Fault = "refused"
	case c.Name == "edit":
		content = strings.Replace(content, args.Old, args.New, 1)
	case c.Name == "write":
		content = args.Content
	default:
		result.Text = text.Fence(content)
	}
	return content, result
}

func TestEveryPassageIsRewritten(t *testing.T) {
	for name, c := range map[string]struct{ content, want string }{
		"equal lines in a row":      {"start\nold()\nold()\nold()\n", "start\nnew()\nnew()\nnew()\n"},
		"after one that is fine":    {"old(1)\nold(fine)\n", "new(1)\nold(fine)\n"},
		"a first line that returns": {"old()\nif fine:\n  old()\n", "new()\nif fine:\n  old()\n"},
	} {
		if got, _ := migrate(t, c.content); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAShortFileWithManyPassagesIsWrittenWhole(t *testing.T) {
	var content strings.Builder
	for i := range 60 {
		fmt.Fprintf(&content, "old(%d)\n", i)
	}
	got, turns := migrate(t, content.String())
	if got != strings.ReplaceAll(content.String(), "old", "new") || turns > 10 {
		t.Errorf("after %d turns the file is %q", turns, got)
	}
}

func TestAProblemOfWorkThatWasTakenBackBlamesNoLine(t *testing.T) {
	f := file{"a.go", "old()\nother()\n"}
	undone := []step{{kind: kindUndo, outcomes: []outcome{{Path: f.path}}}}
	for want, steps := range map[int][]step{2: nil, 1: undone} {
		turn := &turn{
			task: Task{Files: []string{f.path}, Unwanted: regexp.MustCompile("old"), FailedChecks: 1},
			past: past{problem: "a.go:2: no", steps: steps},
		}
		if got := turn.passages(f); len(got) != want {
			t.Errorf("got the passages %v, want %d", got, want)
		}
	}
}
