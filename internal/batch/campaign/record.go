package campaign

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/muster/muster/internal/files/wholefile"
	"github.com/muster/muster/internal/state/journal"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

const recordVersion = 1

// Record is what outlives one run of a campaign.
type Record struct {
	Version int `json:"version"`
	// File is the path at which the campaign's file was last run.
	File string `json:"file"`
	// Visits are by [Repository.Key]. They include repositories that the file no longer lists.
	Visits map[string]Visit `json:"visits"`
	// Charges are by the id of the run. They stay when the run is removed.
	Charges map[string]charge `json:"charges"`
	// Proposed has the branches that have had a pull request, by [Repository.Key].
	// In a long history, a forge finds an old one only by the name of its branch, which a merge may have deleted.
	Proposed map[string][]string `json:"proposed,omitempty"`

	state  runs.State
	folder runs.Campaign
}

// Visit is where a campaign last worked on one repository, and how that ended.
type Visit struct {
	Repository string              `json:"repository"`
	URL        string              `json:"url"`
	Branch     string              `json:"branch"`
	Forge      string              `json:"forge,omitempty"`
	ForgeURL   string              `json:"forge_url,omitempty"`
	Status     orchestrator.Status `json:"status"`
	// Summary counts the items, or says why there are none. Error explains any status but done and pending.
	Summary string `json:"summary,omitempty"`
	Error   string `json:"error,omitempty"`
	// Run is the batch's, if one has begun.
	Run string `json:"run,omitempty"`
}

// StatusPending is the status of a repository that the campaign has not reached.
const StatusPending orchestrator.Status = "pending"

// Visit returns one that has not begun.
func (r Repository) Visit() Visit {
	return Visit{Repository: r.Name, URL: r.URL, Branch: r.Branch, Forge: r.Forge, ForgeURL: r.ForgeURL, Status: StatusPending}
}

// A charge is what one run had spent when its journal had that many bytes.
type charge struct {
	Spent
	Bytes int64 `json:"bytes"`
}

// Spent is what model requests have used. Unlike [workers.Usage], it keeps the known costs when one is unknown.
type Spent struct {
	Tokens int     `json:"tokens"`
	Cost   float64 `json:"cost_usd"`
	// Unpriced counts the requests that Cost leaves out, since their price was unknown.
	Unpriced int `json:"unpriced_requests,omitempty"`
	// Incomplete says that Tokens may lack some of an outside agent's.
	Incomplete bool `json:"incomplete,omitempty"`
}

func (s *Spent) add(u workers.Usage) {
	s.Tokens += u.InputTokens + u.OutputTokens
	s.Incomplete = s.Incomplete || u.Incomplete
	if u.CostUSD == nil {
		s.Unpriced += u.Requests
		return
	}
	s.Cost += *u.CostUSD
}

func (s Spent) String() string {
	tokens := fmt.Sprintf("%d tokens", s.Tokens)
	if s.Incomplete {
		tokens = "at least " + tokens
	}
	switch {
	case s.Unpriced == 0:
		return fmt.Sprintf("%s and $%.4f", tokens, s.Cost)
	case s.Cost == 0:
		return tokens
	}
	return fmt.Sprintf("%s and $%.4f, without %s of unknown price", tokens, s.Cost, text.Count(s.Unpriced, "request"))
}

// ReadRecord returns a campaign's record, which is empty before its first run.
func ReadRecord(state runs.State, folder runs.Campaign) (*Record, error) {
	r := &Record{Visits: map[string]Visit{}, Charges: map[string]charge{}, Proposed: map[string][]string{}, state: state, folder: folder}
	data, err := os.ReadFile(folder.Record())
	if errors.Is(err, os.ErrNotExist) {
		return r, nil
	}
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(data, r)
	if r.Version > recordVersion {
		return nil, fmt.Errorf("%s has format version %d, and this muster reads up to %d; upgrade muster", folder.Record(), r.Version, recordVersion)
	}
	if err != nil || r.Visits == nil || r.Charges == nil || r.Proposed == nil {
		return nil, fmt.Errorf("%s is damaged; remove it, and the budget will count only the runs that are still there", folder.Record())
	}
	return r, nil
}

// Save replaces the stored record. The caller has claimed the campaign.
func (r *Record) Save() error {
	r.Version = recordVersion
	if err := os.MkdirAll(string(r.folder), 0o700); err != nil {
		return err
	}
	return wholefile.WriteJSON(r.folder.Record(), r)
}

// Remember records a visit to a repository, and the branches of its parts that have a pull request.
func (r *Record) Remember(repository Repository, visit Visit, parts []orchestrator.Part) {
	key := repository.Key()
	visit.Run = cmp.Or(visit.Run, r.Visits[key].Run)
	r.Visits[key] = visit
	for _, part := range parts {
		if part.Number != 0 && !slices.Contains(r.Proposed[key], part.Branch) {
			r.Proposed[key] = append(r.Proposed[key], part.Branch)
		}
	}
}

// Tally brings the charges up to date, and returns their sum. It goes by the journals, which hear of a
// request before it is sent, so it counts what a killed process was paying for.
func (r *Record) Tally() (Spent, error) {
	for _, run := range r.state.List() {
		if !r.folder.Has(run) {
			continue
		}
		info, err := os.Stat(filepath.Join(run.Dir, runs.JournalFile))
		if err != nil || info.Size() == r.Charges[run.ID].Bytes {
			continue
		}
		spent, err := spentBy(run)
		if err != nil {
			return Spent{}, fmt.Errorf("count what the campaign has spent: %w; remove %s to go on without that run", err, run.Dir)
		}
		r.Charges[run.ID] = charge{Spent: spent, Bytes: info.Size()}
	}
	var sum Spent
	for _, c := range r.Charges {
		sum.Tokens += c.Tokens
		sum.Cost += c.Cost
		sum.Unpriced += c.Unpriced
		sum.Incomplete = sum.Incomplete || c.Incomplete
	}
	return sum, nil
}

// KeepCharges stores what the campaign's runs have spent since the record was saved, so that they may be removed.
// The caller has claimed the campaign.
func KeepCharges(state runs.State, folder runs.Campaign) error {
	r, err := ReadRecord(state, folder)
	if err != nil {
		return err
	}
	stored := maps.Clone(r.Charges)
	_, err = r.Tally()
	if maps.Equal(stored, r.Charges) {
		return err
	}
	return errors.Join(err, r.Save())
}

func spentBy(run runs.Run) (spent Spent, err error) {
	var state orchestrator.State
	err = journal.Read(run.Dir, func(e orchestrator.Event) {
		state.Apply(e)
		if e.Usage != nil {
			spent.add(*e.Usage)
		}
	})
	spent.add(state.Unanswered())
	return spent, err
}

// Budget returns the limits of f, with what has been spent counted against them.
func (f *File) Budget(spent Spent) *orchestrator.Budget {
	return &orchestrator.Budget{Tokens: f.MaxTokens, Cost: f.MaxCost, Spent: workers.Usage{InputTokens: spent.Tokens, CostUSD: &spent.Cost}}
}
