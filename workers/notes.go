package workers

// What the loop itself says to the model.
const (
	cutCallNote    = "not run: your reply was cut off at the output limit. Send a smaller call; build a long file with several edits."
	cutReplyNote   = "Your reply was cut off at the output limit. Answer again, more briefly."
	emptyReplyNote = "Your reply was empty. Call a tool, or give your final answer."
	stuckNote      = "Warning: you keep %s. Try a different approach, or finish and say what blocks you. If this goes on you will be stopped."
	stopNote       = "You must stop now. Call no tools. Say what you found or changed so far, and what is left to do."
	unknownNote    = "interrupted, outcome unknown: this call may have run in full, in part or not at all. Check its effects before you repeat it."
	summaryNote    = "Your context is nearly full, and this conversation will be replaced by your notes. Call no tools. In at most %d words, write what you need to go on: what you found (paths, names, errors), what you did, what failed, and the next steps. Do not repeat the task."
	notesHeading   = "My notes on the work so far:\n"
	restatedNote   = "The earlier conversation was removed to save space. Your task above still holds, and so does all that follows. Go on from where you were."
)

// TrimmedMark ends an argument that was shortened in the history. Models imitate their
// history, so a tool that writes should refuse text that holds it.
const TrimmedMark = "[the rest was removed from this conversation]"
