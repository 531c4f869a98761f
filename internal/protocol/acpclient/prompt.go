package acpclient

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"
	"time"

	acp "github.com/coder/acp-go-sdk"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

const (
	// maxRefusedStops is how often in one Prompt a program that stopped at a refusal is told to go on.
	maxRefusedStops = 5
	goOn            = "Go on with the task without that. If you cannot, say what you would need."
	// leftoverPause is long enough to read what the program wrote between two turns.
	leftoverPause = 10 * time.Millisecond
)

func (c *client) Prompt(ctx context.Context, prompt orchestrator.OutsidePrompt) (orchestrator.OutsideAnswer, error) {
	var answer orchestrator.OutsideAnswer
	conn := c.conn
	if conn == nil {
		return answer, fmt.Errorf("%s is not running", c.config.Name)
	}
	conn.catchUp(ctx, leftoverPause)
	if ctx.Err() != nil {
		return answer, ctx.Err()
	}
	var err error
	// Some agents end their turn at a refusal, as a person would now tell them why.
	for range 1 + maxRefusedStops {
		var refused bool
		refused, err = c.playTurn(ctx, prompt, &answer)
		if err != nil || ctx.Err() != nil || !refused {
			break
		}
		answer.Stopped = "it kept stopping at calls that were refused"
		prompt.Text = goOn
		prompt.Media = nil
	}
	answer.Cost = conn.meter.take()

	switch {
	case ctx.Err() != nil && !conn.broken:
		return answer, ctx.Err()
	case err != nil:
		return answer, c.fail(ctx, err, workers.KindRefused)
	}
	return answer, nil
}

// playTurn sends one prompt and fills in answer. It reports whether the program stopped at a refusal without another word.
func (c *client) playTurn(ctx context.Context, prompt orchestrator.OutsidePrompt, answer *orchestrator.OutsideAnswer) (refused bool, err error) {
	conn := c.conn
	if len(c.refusals) > 0 {
		prompt.Text = strings.Join(c.refusals, "\n") + "\n\n" + prompt.Text
	}
	turn := newTurn(ctx, prompt)
	conn.turn = turn
	var result acp.PromptResponse
	err = conn.call(ctx, acp.AgentMethodSessionPrompt, acp.PromptRequest{SessionId: conn.session, Prompt: conn.blocks(prompt)}, &result)
	conn.cancelPermissions()
	conn.turn = nil
	// An agent that has finished may just not have said that a call ended.
	turn.endCalls(err != nil || result.StopReason != acp.StopReasonEndTurn)

	c.refusals = turn.refusals
	answer.Text = strings.TrimSpace(turn.words.String())
	answer.Stopped = whyStopped(result.StopReason)
	addTokens(&answer.Usage, result.Usage)
	gaveWay := result.StopReason == acp.StopReasonCancelled || result.StopReason == acp.StopReasonEndTurn && answer.Text == ""
	return turn.justRefused && gaveWay, err
}

// blocks returns a prompt's content. A file that the program cannot take is replaced by its text, and the user is told.
func (c *connection) blocks(prompt orchestrator.OutsidePrompt) []acp.ContentBlock {
	blocks := []acp.ContentBlock{acp.TextBlock(prompt.Text)}
	for _, media := range prompt.Media {
		switch {
		case c.can.PromptCapabilities.Image && strings.HasPrefix(media.Type, "image/"):
			blocks = append(blocks, acp.ImageBlock(base64.StdEncoding.EncodeToString(media.Data), media.Type))
		case media.Text != "":
			c.config.Notify(fmt.Sprintf("%s cannot be shown %s, so it gets only its text.", c.config.Name, media.Name))
			blocks = append(blocks, acp.TextBlock(fmt.Sprintf("\n\nThe text of %s:\n%s", media.Name, media.Text)))
		default:
			c.config.Notify(fmt.Sprintf("%s cannot be shown %s, so it works without it.", c.config.Name, media.Name))
			blocks = append(blocks, acp.TextBlock(fmt.Sprintf("\n\n%s was attached, but it cannot be shown to you.", media.Name)))
		}
	}
	return blocks
}

func whyStopped(reason acp.StopReason) string {
	switch reason {
	case acp.StopReasonEndTurn:
		return ""
	case acp.StopReasonMaxTokens:
		return "it reached its own limit of tokens"
	case acp.StopReasonMaxTurnRequests:
		return "it reached its own limit of requests"
	case acp.StopReasonRefusal:
		return "its model refused to go on"
	case acp.StopReasonCancelled:
		return "its turn was cancelled"
	case "":
		return "it did not say that it had finished"
	}
	return fmt.Sprintf("it stopped for the reason %q", text.Clip(string(reason), 100))
}
