package runs

import (
	"os"
	"path/filepath"

	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/text"
)

const (
	campaignsFolder = "campaigns"
	clonesFolder    = "clones"
	// shortDigest is long enough that no two names of one user share it.
	shortDigest = 12
)

// Campaign is the path of a campaign's folder, which holds its record and its clones.
type Campaign string

// Campaign returns the folder of the campaign with that name.
func (s State) Campaign(name string) Campaign {
	return Campaign(filepath.Join(string(s), campaignsFolder, text.Digest(name)[:shortDigest]))
}

// Campaigns lists the folders of all campaigns.
func (s State) Campaigns() (all []Campaign) {
	root := filepath.Join(string(s), campaignsFolder)
	entries, _ := os.ReadDir(root) // no folder, no campaigns
	for _, entry := range entries {
		all = append(all, Campaign(filepath.Join(root, entry.Name())))
	}
	return all
}

// CampaignOf returns the campaign that has a clone at an absolute path, if one does.
func (s State) CampaignOf(project string) (Campaign, bool) {
	id, ok := campaignID(project)
	c := Campaign(filepath.Join(string(s), campaignsFolder, id))
	return c, ok && ondisk.Exists(c.Record())
}

// campaignID goes by the end of the path alone, since a state folder may have been moved.
func campaignID(project string) (string, bool) {
	clones := filepath.Dir(filepath.Dir(project))
	campaign := filepath.Dir(clones)
	return filepath.Base(campaign), filepath.Base(clones) == clonesFolder && filepath.Base(filepath.Dir(campaign)) == campaignsFolder
}

// SameClone reports whether project is a campaign's clone, or was before the state folder moved.
func SameClone(project, clone string) bool {
	id, ok := campaignID(project)
	cloneID, _ := campaignID(clone)
	return ok && id == cloneID && filepath.Base(filepath.Dir(project)) == filepath.Base(filepath.Dir(clone))
}

// ClaimCampaign is [State.Claim] for work on a campaign's record and clones.
func (s State) ClaimCampaign(c Campaign) (release func(), err error) {
	return s.Claim("campaign " + filepath.Base(string(c)))
}

// Record is the file that says what the campaign has spent, and where it has been.
func (c Campaign) Record() string { return filepath.Join(string(c), "campaign.json") }

// Clones is the folder of all its clones.
func (c Campaign) Clones() string { return filepath.Join(string(c), clonesFolder) }

// Clone is the folder of the clone that key stands for. It ends in name, which some build tools go by.
func (c Campaign) Clone(key, name string) string {
	return filepath.Join(c.Clones(), text.Digest(key)[:shortDigest], name)
}

// Has reports whether a run worked in one of the campaign's clones.
func (c Campaign) Has(run Run) bool {
	id, ok := campaignID(run.Project)
	return ok && id == filepath.Base(string(c))
}
