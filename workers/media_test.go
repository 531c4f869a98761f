package workers

import (
	"strings"
	"testing"
)

func TestTrimRemovesOldMedia(t *testing.T) {
	picture := []Media{{Name: "a.png", Width: 1000, Height: 1000}}
	history := []Message{
		{Role: RoleUser, Text: "look"},
		{Role: RoleAssistant, Calls: []Call{{ID: "1"}}},
		{Role: RoleTool, CallID: "1", Media: picture},
		{Role: RoleAssistant, Calls: []Call{{ID: "2"}}},
		{Role: RoleTool, CallID: "2", Media: picture},
	}
	got := new(Worker).trim(history, 1500)
	if got[2].Media != nil || !strings.Contains(got[2].Text, "a.png is not shown") || got[4].Media == nil || history[2].Media == nil {
		t.Errorf("got %+v", got)
	}
}
