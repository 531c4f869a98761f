package report

import (
	"fmt"

	"github.com/muster/muster/orchestrator"
)

// This file has what a reviewer should know of the items that succeeded.

// A Remark is one thing that is said of one or more items.
type Remark struct {
	Text  string
	Items []string
}

// OtherFiles returns a remark for each file that items changed beyond their own. Its text is the path.
func OtherFiles(items []orchestrator.ItemResult) []Remark {
	return gather(items, func(item orchestrator.ItemResult) []string { return item.OtherFiles })
}

// Warnings returns a remark for each warning of the items' workers.
func Warnings(items []orchestrator.ItemResult) []Remark {
	return gather(items, func(item orchestrator.ItemResult) []string { return item.Warnings })
}

func gather(items []orchestrator.ItemResult, textsOf func(orchestrator.ItemResult) []string) []Remark {
	var remarks []Remark
	at := map[string]int{}
	for _, item := range items {
		if item.Status != orchestrator.ItemDone && item.Status != orchestrator.ItemUnchanged && item.Status != orchestrator.ItemFailed {
			continue
		}
		for _, s := range textsOf(item) {
			if _, known := at[s]; !known {
				at[s] = len(remarks)
				remarks = append(remarks, Remark{Text: s})
			}
			remark := &remarks[at[s]]
			remark.Items = append(remark.Items, item.Item)
		}
	}
	return remarks
}

// Who names the first of its items as quote gives it, and counts the others.
func (r Remark) Who(quote func(name string, limit int) string) string {
	who := quote(r.Items[0], maxName)
	if others := len(r.Items) - 1; others > 0 {
		who += fmt.Sprintf(" and %d more", others)
	}
	return who
}

// StillMatching returns the names of the items whose change landed, and whose files --grep still matches.
func StillMatching(items []orchestrator.ItemResult) (names []string) {
	for _, item := range With(items, orchestrator.ItemDone) {
		if len(item.Matching) > 0 {
			names = append(names, item.Item)
		}
	}
	return names
}

// Authors says how many of the items that are done a codemod did, and how many a model. It is "" if no codemod ended any item.
func Authors(items []orchestrator.ItemResult) string {
	done := map[orchestrator.ItemAuthor]int{}
	hasCodemod := false
	for _, item := range items {
		hasCodemod = hasCodemod || item.By == orchestrator.ByExec
		if item.Status == orchestrator.ItemDone {
			done[item.By]++
		}
	}
	if !hasCodemod {
		return ""
	}
	return fmt.Sprintf("the codemod did %d, and a model %d", done[orchestrator.ByExec], done[orchestrator.ByModel])
}

// Untried says how many items --limit left out, after a comma, or is "".
func Untried(r orchestrator.Result) string {
	if r.Untried == 0 {
		return ""
	}
	return fmt.Sprintf(", %d not tried (--limit)", r.Untried)
}
