// Package batch describes one prompt over many items. muster's Batch method gives each item to a
// clean worker on the run's own workspace, budget and journal, and no model plans the fan-out.
package batch

import "encoding/json"

// Spec is the work of a batch.
type Spec struct {
	// Prompt has placeholders; see [Item.Expand].
	Prompt string `json:"prompt"`
	// Items start in this order. One that has a path in common with an earlier one waits for it.
	Items []Item `json:"items"`
	// Schema, if set, is a JSON Schema that each answer must fit.
	Schema json.RawMessage `json:"schema,omitempty"`
	// Exec, if set, is a command that runs for each item in its slot, before any worker. Placeholders reach it as data.
	// An item that then passes its checks, and no longer matches Grep, costs no request.
	Exec string `json:"exec,omitempty"`
	// Grep, if set, is an RE2 expression for what the batch is to get rid of in the items' files.
	Grep string `json:"grep,omitempty"`
	// Message, if set, is the subject of each item's commit. It has placeholders, and may go on with a body.
	Message string `json:"message,omitempty"`
	// Notices say what was skipped or assumed when the items were read. Every result of the batch has them.
	Notices []string `json:"notices,omitempty"`
}

// Control says how much of a batch one process does. The zero value does all that is pending.
type Control struct {
	// Limit is the most items to work on, if it is above 0. Those that an earlier run has done do not count.
	// The result leaves out the others that are pending, or that were to be retried.
	Limit int
	// MaxFailures starts no more items once so many have failed, if it is above 0.
	// In a resume, 0 keeps the value that the batch began with, and one below 0 lifts it.
	MaxFailures int
	// RetryFailed gives each failed item a new worker.
	RetryFailed bool
}
