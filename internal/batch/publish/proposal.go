package publish

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/internal/batch/forge"
	"github.com/muster/muster/internal/batch/report"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/orchestrator"
)

// maxSubject is what a list of pull requests shows of a title.
const maxSubject = 100

// needsProposal reports whether a part lacks a pull request, or has one that does not describe it.
// One without an item of this batch may come from another prompt, so it keeps its words while it keeps its items.
func (p *pass) needsProposal(t *part) bool {
	if p.PR && !p.hasOwnItem(t) {
		return !maps.Equal(t.stamp.items, p.stampFor(t).items)
	}
	return p.PR && (t.pull.Number == 0 || t.stamp.content != p.stampFor(t).content)
}

// stampFor leaves the cost and the evidence out of the content, so that a run which has lost its state has nothing new to say.
func (p *pass) stampFor(t *part) stamp {
	title := p.titleFor(t)
	s := stamp{title: digest(digestLength, title), items: map[string]string{}}
	for key, change := range t.stamp.items {
		if change == absent {
			s.items[key] = absent
		}
	}
	for _, w := range t.held {
		s.items[itemKey(w.item)] = absent
	}
	var items []string
	for _, w := range t.holds {
		s.items[itemKey(w.item)] = changeKey(w)
		items = append(items, w.item+" "+w.digest)
	}
	slices.Sort(items)
	s.content = digest(digestLength, append(items, title, p.Clean(p.batch.Prompt))...)
	return s
}

// titleFor returns --title, or else the start of the prompt with the name of the part.
func (p *pass) titleFor(t *part) string {
	title := p.Clean(p.Title)
	if title == "" {
		items := text.Count(len(t.holds), "item")
		if len(t.holds) == 1 {
			items = t.holds[0].item
		}
		sentence, _, _ := strings.Cut(subjectOf(strings.TrimSpace(p.Clean(p.batch.Prompt))), ". ")
		sentence = strings.ReplaceAll(strings.TrimSuffix(sentence, "."), "{item}", items)
		title = delivery.Disarm(text.Clip(sentence, maxSubject))
		if p.Split != "" {
			title += " ({part})"
		}
	}
	title = strings.ReplaceAll(title, "{part}", path.Base(t.branch))
	return strings.TrimSpace(report.Line(title, forge.MaxTitle))
}

// propose opens a part's pull request, or brings muster's share of it up to date.
func (p *pass) propose(ctx context.Context, t *part) error {
	if !p.hasOwnItem(t) && !p.needsProposal(t) {
		return nil
	}
	old, before, after := readBody(t.pull.Body)
	fresh := p.stampFor(t)
	opening := before + fresh.String() + "\n\n"
	ending := sectionEnd + after
	section := report.PullBody(text.MapStrings(p.describe(t), p.Clean), forge.MaxBody-len(opening)-len(ending))
	proposal := forge.Proposal{Branch: t.branch, Base: p.Base, Title: p.titleFor(t), Body: opening + section + ending}
	if t.pull.Number != 0 && old.title != digest(digestLength, t.pull.Title) { // a person has chosen it
		proposal.Title = t.pull.Title
	}

	var pull forge.Pull
	var err error
	switch {
	case t.pull.Number == 0:
		pull, err = p.forge.Open(ctx, proposal)
	case proposal.Title == t.pull.Title && proposal.Body == t.pull.Body:
		return nil
	default:
		pull, err = p.forge.Update(ctx, t.pull.Number, proposal)
	}
	if err != nil {
		return err
	}
	t.pull = pull
	if stored, _, _ := readBody(pull.Body); stored.content != fresh.content && stored.content != "" { // another shard has opened it
		return errOvertaken
	}
	return nil
}

func (p *pass) describe(t *part) report.Pull {
	d := report.Pull{
		Prompt:   p.batch.Prompt,
		Owners:   p.owners(t.holds),
		Check:    p.Check,
		Verify:   t.verdict.Verify,
		Evidence: t.verdict.Evidence,
	}
	for _, w := range t.holds {
		if p.hasChange(w.item) {
			d.Items = append(d.Items, p.items[w.item].ItemResult)
		} else {
			d.Kept = append(d.Kept, w.item)
		}
	}
	slices.SortFunc(d.Items, func(a, b orchestrator.ItemResult) int { return strings.Compare(a.Item, b.Item) })
	slices.Sort(d.Kept)
	return d
}

// close closes a pull request. Its stamp first says that muster did so, since what a person has closed stays closed.
func (p *pass) close(ctx context.Context, t *part) error {
	const why = "Every item of this pull request has been dropped from its batch."
	old, before, after := readBody(t.pull.Body)
	body := before + stamp{title: old.title, content: withdrawn}.String() + "\n\n" + why + "\n\n" + sectionEnd + after
	_, err := p.forge.Update(ctx, t.pull.Number, forge.Proposal{Branch: t.branch, Base: p.Base, Title: t.pull.Title, Body: body})
	if err != nil {
		return err
	}
	if err := p.forge.Close(ctx, t.pull.Number, why); err != nil {
		return err
	}
	t.pull.State = orchestrator.PullClosed
	return nil
}
