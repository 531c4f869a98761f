package orchestrator

import (
	"fmt"
	"strings"
)

// This file has what the orchestrator itself says to models. Nothing reads it back: events carry the facts.

// These join every system prompt, so that a user's own types know the two words too.
const (
	blockedRule   = "If your task cannot be done, begin your final reply with BLOCKED and the reason."
	unchangedRule = "If it needs no change to any file, begin with UNCHANGED and the reason."
)

// These are for outside agents.
const (
	outsideWriterRule = "Make your change in the files of the current folder, and do not commit. Nobody can answer a question, so decide small things yourself. " +
		"End with a few lines on what you changed, and anything left undone."
	outsideReaderRule = "You cannot change the files of the current folder. Your reader sees only your final reply, so put all of your answer there."
	retoldNote        = "You have worked on this before, in a conversation that is lost. It is retold here, and the files are as that work left them."
	cutShortNote      = "Your work on this was interrupted. Any edits that you had made are in the files: look at them, and go on from there."
	// silentAnswer stands for a turn that ended without words.
	silentAnswer = "It gave no summary."
)

// These reach a worker between its turns.
const (
	userNote     = "The user adds:\n"
	toAllNote    = "(All agents were told this. Follow it where it concerns your task.)"
	copiedNote   = "(Your workers have this message too, so you need not pass it on. Reword any todo that it outdates, since todos name the commits.)"
	askAgainNote = "(If that does not answer your question, ask it again.)"
	parentNote   = "The agent that gave you your task says:\n"
	reportNote   = "A task of yours has ended.\n"
	noAnswerNote = "Nobody can answer your question. Go on as you said you would, and name that assumption in your final reply."
	wrapUpNote   = "The run's budget is nearly used up. Start nothing new. Finish the step that you are on, then give your final answer. " +
		"If any of your task is left, begin it with UNFINISHED and say what."
	raisedNote = "The run's budget has been raised, so you need not wrap up. Finish the whole task."
)

// These send a worker back to work.
const (
	unchangedNote = "No file has changed: an edit that you describe or print does nothing. Make the change now. " +
		"If none is needed, begin your reply with UNCHANGED and say why. If it cannot be made, begin with BLOCKED."
	guidedUnchangedNote = "Your last reply changed no file. The task is not done yet."

	goOnAdvice   = "Go on with your task, and then give your whole final answer."
	waitAdvice   = "Act on this if need be. Some of your tasks have not ended, so reply in a line to go on waiting."
	lastAdvice   = "None of your tasks is running now. Act on this if need be, and then give your whole final answer."
	checkAdvice  = "Put that right, then give your whole answer again."
	repairAdvice = "Fix the cause, then reply with a summary of your whole change."
	fixAdvice    = "The work is not done until this passes. Have it fixed if it belongs to the task, then give your whole final answer again."
)

// These answer a call whose real result comes later.
const (
	backgroundNote = "worker: %s\ntodo: %s\nstatus: running or queued\nIts report will come as a message. To wait for it, reply without a tool call."
	detachedNote   = "It was moved to the background so that you can read a message."
	askedNote      = "Asked. The answer will come as a message. To wait for it, reply without a tool call."
)

// These are the reasons for which a task is stopped.
const (
	stoppedByUser     = "the user stopped it"
	stoppedByParent   = "the agent that started it cancelled it"
	stoppedWithParent = "the agent that started it has ended"
)

// These tell a parent what it can do about a task.
const (
	waysOutOfFailure  = "Run another task on it, or add new todos that name it in replaces and run the same kind of task on those"
	stillFailedAdvice = "The todo is still failed. If no change is needed, add a todo that replaces it, run a writing task on that, and then mark that done."
	stillOpenAdvice   = "No file changed, so the todo is still open. Mark it done if no change was needed, or try again."
	cancelledAdvice   = "Its todo is still open, and the edits that it had not handed in are kept as a patch, outside the project. Mark the todo cancelled, " +
		"unless you have been told that the work is still wanted: then continue the worker with resume."
	neverStartedNote = "The user interrupted the run before %s started on todo %s. Send that task again if it is still wanted."
	interruptedNote  = "The user interrupted %s on todo %s. Its edits are kept, and task with resume continues it, if that is still wanted."
)

// These are messages and no part of the system prompt, so that planning and working share one cached prefix.
const (
	planNote = "Plan only: nothing may change until the user approves. Study what you need, write the steps with the todo tool and leave them pending, " +
		"each with the files that it touches. Then reply with the plan in a few lines, and any open question."
	approvalNote = "The plan is approved. Carry it out now."
)

func reminder(open []Todo) string {
	return "These todos are not closed: " + listTodosWithContent(open) + ".\n" +
		"For an open todo: run a task on it, or use todo to mark it done (nothing more is needed), cancelled (not wanted) or failed (you give up).\n" +
		"For a todo whose task failed: " + waysOutOfFailure + ".\n" +
		"Then give your whole final answer again. If the work cannot be done, say why."
}

func describeQuestion(q *Question) string {
	if len(q.Choices) == 0 {
		return q.Text
	}
	return q.Text + " Choices: " + strings.Join(q.Choices, " | ")
}

func questionNote(worker string, q *Question) string {
	return fmt.Sprintf("Your worker %s waits for a decision: %s\nWithout one it would assume: %s\n%s", worker, describeQuestion(q), q.Assume, answerAdvice(worker))
}

func answerAdvice(workers ...string) string {
	return "To answer, call task with the answer as prompt, and resume set to " + strings.Join(workers, " or ") + ". If the decision is not yours to make, ask for it first."
}

func unansweredReminder(workers []string) string {
	return "A worker is still waiting for your answer, and has not seen your reply. " + answerAdvice(workers...)
}

func condensePrompt(words int) string {
	return fmt.Sprintf("That is too long to pass on. Call no tools. Write it again in at most %d words. Keep the conclusions, paths and names, and what is left undone.", words)
}
