package cli

import (
	"context"
	"io"
	"testing"

	"github.com/muster/muster/internal/app"
)

func TestALateAnswerApprovesNothing(t *testing.T) {
	in, typing := io.Pipe()
	q := newAsker(in, io.Discard)
	withdrawn, withdraw := context.WithCancel(t.Context())
	withdraw()
	if _, err := q.read(withdrawn, "Your answer: "); err == nil {
		t.Fatal("the question was not withdrawn")
	}
	go func() { _, _ = io.WriteString(typing, "all\nn\ny\n") }()
	request := app.Approval{Agent: "w", Command: "rm x"}
	if q.approve(t.Context(), request) {
		t.Error("the answer to the earlier question approved the command")
	}
	if !q.approve(t.Context(), request) {
		t.Error("a yes was not taken")
	}
}
