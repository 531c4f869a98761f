package orchestrator

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
)

const (
	// Earlier messages only explain the words of the request, so a few short ones serve.
	maxEarlierMessages = 3
	maxEarlierBytes    = 1500
	// shortRequest fits any window, so the model's server need not be asked for its own.
	shortRequest = 4000
	// maxSiblings keeps the list of a large fan-out from growing each of its workers.
	maxSiblings = 30

	wholeRequestTask = "Carry out the user's whole request."
)

// An opening is the first message of a task. Its parts are in the order in which they
// are sent, from those that siblings share to the task's own, so that a cache serves them.
type opening struct {
	earlier    string // what the user asked for before this request
	request    string
	check      string
	projectMap string
	siblings   string
	task       string
	files      string
	reports    []string
	takeover   string // what a draft or an earlier rung left
	news       []string
	// mail has the ids of what news takes from the mailbox.
	mail []int
	// taskFirst says that task is the user's own message, which no heading should come before.
	taskFirst bool
}

func (o opening) String() string {
	project := titled("The project", joinParagraphs(o.check, o.projectMap))
	shared := joinParagraphs(
		titled("What the user asked for earlier, as background", o.earlier),
		titled("The user's request", o.request),
		project,
		titled("The tasks that were sent out together, yours among them", o.siblings),
	)
	var start string
	switch {
	case o.taskFirst:
		start = joinParagraphs(o.task, project)
	case shared == "":
		start = o.task
	default:
		start = joinParagraphs(shared, titled("Your task", o.task))
	}
	return joinParagraphs(
		start,
		titled("Files for your task, as read shows them before your first edit", o.files),
		titled("Reports of the work before yours", strings.Join(o.reports, "\n\n---\n")),
		titled("You take over", o.takeover),
		joinParagraphs(o.news...),
	)
}

// essentials returns the message without what a worker can look up again.
func (o opening) essentials() string {
	o.projectMap = ""
	o.files = ""
	return o.String()
}

func titled(heading, body string) string {
	if body == "" {
		return ""
	}
	return "# " + heading + "\n" + body
}

func joinParagraphs(paragraphs ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(paragraphs), func(p string) bool { return p == "" }), "\n\n")
}

// composeOpening gathers the opening of a job whose slot is open.
func composeOpening(ctx context.Context, j *job) opening {
	a := j.agent
	fresh := !a.worker.Conversation.Started()
	if instructing, ok := a.tools.(Instructing); ok && fresh {
		instructing.ForgetInstructions()
	}
	o := opening{task: j.prompt, reports: j.reports, takeover: j.task().escalation.takeover()}
	j.draftNote = j.describeDraft(ctx)
	o.takeover = joinParagraphs(j.draftNote, o.takeover)
	o.news = j.loadSkills()
	switch {
	case a.outside != nil: // it reads them with its own tools
		o.task = joinParagraphs(j.prompt, titled("Files for your task", strings.Join(j.files, "\n")))
	case j.assignment != nil:
		o.task = joinParagraphs(j.prompt, j.showAssigned(ctx))
	}
	if fresh || a.guided {
		o.addRequest(ctx, j)
	}
	if fresh && a.parent != nil {
		o.news = slices.Concat(o.news, a.scopesFromAbove(), j.earlierMessages())
	}
	notes, ids := a.unreadMail()
	o.news = append(o.news, notes...)
	o.mail = ids
	if a.guided {
		return o // the steps show the files that each of them needs
	}
	if fresh {
		o.taskFirst = a.parent == nil && o.earlier == ""
		o.siblings = listSiblings(j.siblings)
		o.projectMap = j.mapOfProject(ctx)
		if j.run.Verify != "" && j.run.canChange(a.typ) {
			o.check = "When a writer has given its final reply, its change is merged with the others and must pass this command:\n" + text.Fence(j.run.Verify)
		}
	}
	if a.outside == nil {
		o.files = j.attach(ctx, j.wantedFiles(ctx, fresh))
	}
	return o
}

// addRequest gives the opening the user's own words, unless they are the task itself.
func (o *opening) addRequest(ctx context.Context, j *job) {
	a := j.agent
	if j.assignment != nil || hidesRequest(a.typ) && a.parent != nil {
		return
	}
	earlier, request := j.userWords()
	for _, message := range earlier[max(0, len(earlier)-maxEarlierMessages):] {
		o.earlier = joinParagraphs(o.earlier, text.Excerpt(message, maxEarlierBytes))
	}
	if a.parent == nil {
		// Its task is the request. A guided agent or a later rung does not remember what was added to that.
		if (a.guided || j.task().rung > 0) && !j.run.planning {
			o.task = request
		}
		return
	}
	switch {
	case request != j.prompt && len(request) > shortRequest:
		o.request = text.Excerpt(request, max(shortRequest, fileRoom(ctx, a.model)))
	case request != j.prompt:
		o.request = request
	case !a.guided: // a hand-over; a small model is better off without the headings
		o.request = request
		o.task = wholeRequestTask
	}
}

// userWords returns the request that the job serves, and the user's messages before that one.
func (j *job) userWords() (earlier []string, request string) {
	for above := j.agent; above != nil; above = above.parent {
		if above.job.assignment != nil {
			return nil, above.job.assignment.Prompt
		}
	}
	j.run.mu.Lock()
	defer j.run.mu.Unlock()
	return j.run.state.userWords(j.agent.id)
}

// earlierMessages returns what a fresh worker would miss: what the user has told its batch, and what an earlier rung was told alone.
func (j *job) earlierMessages() (notes []string) {
	j.run.mu.Lock()
	defer j.run.mu.Unlock()
	if j.assignment != nil {
		for _, m := range j.run.state.saidApartFrom(j.agent.id) {
			m.toAll = true
			notes = append(notes, m.note())
		}
	}
	for _, m := range j.run.state.mailboxes[j.agent.id].read {
		if !m.toAll {
			notes = append(notes, m.note())
		}
	}
	return notes
}

// A sibling is one task of a reply, as the others see it.
type sibling struct {
	agent string // its type
	title string
	files []string
}

func listSiblings(siblings []sibling) string {
	if len(siblings) < 2 {
		return ""
	}
	var lines []string
	for _, s := range siblings[:min(len(siblings), maxSiblings)] {
		line := fmt.Sprintf("- %s: %s", s.agent, s.title)
		if len(s.files) > 0 {
			line += " (" + text.List(s.files) + ")"
		}
		lines = append(lines, line)
	}
	if rest := len(siblings) - maxSiblings; rest > 0 {
		lines = append(lines, fmt.Sprintf("- and %d more", rest))
	}
	return strings.Join(lines, "\n") + "\nDo only your own. Other workers do the rest."
}
