package cleanup

import (
	"errors"
	"os"
	"slices"
	"time"

	"github.com/muster/muster/internal/batch/campaign"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/workspace/slots"
)

// campaignAge allows for pull requests that wait long for their owners.
const campaignAge = 90 * day

// cleanCampaigns removes the clones of old campaigns, and returns the runs that no other campaign needs.
// A campaign would pay again for the last run of a batch, so only those that were replaced go.
// Its record always stays, since that holds its budget.
func (r *Report) cleanCampaigns(state runs.State, policy Policy) (others []runs.Run, err error) {
	age := max(policy.RunAge, campaignAge)
	if policy.Force {
		age = policy.RunAge
	}
	others = state.List()
	successors := runs.Successors(others)
	for _, folder := range state.Campaigns() {
		removed, removeErr := r.removeClones(state, folder, age)
		err = errors.Join(err, removeErr)
		if removed {
			continue
		}
		for _, run := range others {
			_, replaced := successors[run.ID]
			if replaced && folder.Has(run) && time.Since(run.Started) >= policy.RunAge && isCharged(run, folder) {
				err = errors.Join(err, r.removeRun(run, true))
			}
		}
		others = slices.DeleteFunc(others, folder.Has)
		r.Campaigns++
	}
	return others, err
}

// isCharged reports whether the campaign has recorded its spending since run last worked.
func isCharged(run runs.Run, folder runs.Campaign) bool {
	info, err := os.Stat(folder.Record())
	return err == nil && time.Since(info.ModTime()) < idleTime(run)
}

// removeClones does so if the campaign has not been worked on for age.
func (r *Report) removeClones(state runs.State, folder runs.Campaign, age time.Duration) (removed bool, err error) {
	info, err := os.Stat(folder.Record())
	if err == nil && time.Since(info.ModTime()) < age {
		return false, nil
	}
	release, err := state.ClaimCampaign(folder)
	if err != nil {
		return false, nil // it is at work
	}
	defer release()
	bytes, err := slots.RemoveAll(folder.Clones())
	r.Bytes += bytes
	return true, errors.Join(err, campaign.KeepCharges(state, folder))
}
