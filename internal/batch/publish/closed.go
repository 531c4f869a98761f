package publish

import (
	"context"
	"path"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/internal/batch/owners"
	"github.com/muster/muster/internal/workspace/gitstore"
	"github.com/muster/muster/orchestrator"
)

// Closed returns, by item, the address of the pull request that the item would go to, if a person has closed that. It writes nothing.
func (d *Destination) Closed(ctx context.Context, items []batch.Item) (map[string]string, error) {
	var b Batch
	for _, item := range items {
		result := orchestrator.ItemResult{Item: item.Name, Paths: item.Paths}
		guessed := Item{ItemResult: result}
		if len(item.Paths) > 0 || d.Split == "" { // otherwise only its change will tell its part
			guessed.Picks = d.Guess(item.Paths)
		}
		b.Items = append(b.Items, guessed)
	}
	p := d.newPass(b, Options{})
	if err := p.survey(ctx); err != nil {
		return nil, err
	}
	p.assign(ctx)
	return p.closed(), nil
}

// Guess stands in for the change of an item that has none yet. files have their paths from the project's folder.
func (d *Destination) Guess(files []string) []gitstore.Pick {
	var guess gitstore.Pick
	for _, file := range files {
		guess.Paths = append(guess.Paths, path.Join(d.Store.Prefix(), file))
	}
	return []gitstore.Pick{guess}
}

func (d *Destination) newPass(b Batch, o Options) *pass {
	p := &pass{Destination: d, Options: o, batch: b, codeowners: new(owners.File), items: map[string]*Item{}, parts: map[string]*part{}}
	for i := range b.Items {
		p.items[b.Items[i].Item] = &b.Items[i]
	}
	return p
}

// closed is [Destination.Closed] for the items that have been assigned.
func (p *pass) closed() map[string]string {
	if !p.PR {
		return nil
	}
	addresses := map[string]string{}
	for _, part := range p.parts {
		if !part.declined() || part.action == orchestrator.PartRemoved {
			continue
		}
		for _, w := range part.work {
			addresses[w.item] = part.pull.URL
		}
	}
	return addresses
}

// assignUnchanged gives each closed pull request those of its items that have no change in this run, so that it is still reported.
func (p *pass) assignUnchanged(h homes) {
	for _, item := range p.batch.Items {
		key := itemKey(item.Item)
		part := h.ended[key]
		if len(item.Picks) == 0 && !item.Dropped && part != nil && part.declined() && h.open[key] == nil {
			part.work = append(part.work, &work{item: item.Item})
		}
	}
}
