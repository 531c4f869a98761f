package guided

import (
	"context"
	"strings"
	"testing"

	"github.com/muster/muster/workers"
)

func TestAReplyThatLoopsIsCutOff(t *testing.T) {
	rows := strings.Repeat("\t\"path\"\n\t\"sort\"\n", 200)
	tests := []struct {
		name, asked, reply string
		cut                bool
	}{
		{"a loop", "Sort the imports", "import (\n" + rows, true},
		{"a few copies", "Sort the imports", "import (\n" + rows[:160] + ")\n", false},
		{"copies that were shown", strings.ToUpper(rows), rows, false},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			model := workers.ModelFunc(func(ctx context.Context, req workers.Request) (workers.Response, error) {
				for line := range strings.Lines(test.reply) {
					if req.OnText != nil {
						req.OnText(line)
					}
					if err := ctx.Err(); err != nil {
						return workers.Response{}, err
					}
				}
				return workers.Response{Message: workers.Message{Text: test.reply}}, nil
			})
			turn := &turn{Steps: &Steps{Model: model}}
			reply, err := turn.ask(t.Context(), question{text: test.asked})
			if err != nil {
				t.Fatal(err)
			}
			whole := reply.Message.Text == test.reply
			if cut := reply.Stop == workers.StopLength; cut != test.cut || whole == test.cut {
				t.Errorf("the reply stopped as %q after %d of %d bytes", reply.Stop, len(reply.Message.Text), len(test.reply))
			}
		})
	}
}
