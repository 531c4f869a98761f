package orchestrator

import (
	"context"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
)

// mention matches @PATH and @"PATH" at the start of a word.
var mention = text.Regexp(`(?:^|[\s(])@(?:"([^"\n]+)"|(\S+))`)

// mentionedFiles returns the files that the user's message in a chat names with @, for an agent whose task is that message.
// Any other word with an @, such as a decorator or a private file, stays mere text.
func (j *job) mentionedFiles(ctx context.Context) (mentioned []fileRange) {
	listing, canList := j.agent.tools.(Listing)
	if !j.run.Chat || !canList || j.agent.parent != nil && !j.handOver {
		return nil
	}
	matches := mention().FindAllStringSubmatch(j.prompt, -1)
	if len(matches) == 0 {
		return nil
	}
	files, _ := listing.Files(ctx) // the agent's own first call says what is wrong
	for _, match := range matches {
		r := parseFileRange(match[1] + strings.TrimRight(match[2], ".,;:!?)"))
		r.path = strings.TrimPrefix(r.path, "./")
		if slices.Contains(files, r.path) && !slices.Contains(mentioned, r) {
			mentioned = append(mentioned, r)
		}
	}
	return mentioned
}
