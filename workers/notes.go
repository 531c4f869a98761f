package workers

// What the loop itself says to the model.
const (
	cutCallNote    = "not run: your reply was cut off at the output limit. Send a smaller call; build a long file with several edits."
	cutReplyNote   = "Your reply was cut off at the output limit. Answer again, more briefly."
	emptyReplyNote = "Your reply was empty. Call a tool, or give your final answer."
	stuckNote      = "Warning: you keep %s. Try a different approach, or finish and say what blocks you. If this goes on you will be stopped."
	stopNote       = "You must stop now. Call no tools. Say what you found or changed so far, and what is left to do."
)
