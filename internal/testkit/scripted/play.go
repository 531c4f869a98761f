package scripted

import (
	"fmt"
	"strings"
)

// Parts gives the replies of each conversation in order, by the start of its [Request.Task].
type Parts map[string][]Reply

// Play is a [Script]. The longest matching key wins. A request that has no reply left is a violation.
func (p Parts) Play(r *Request) Reply {
	best := ""
	for key := range p {
		if strings.HasPrefix(r.Task(), key) && len(key) >= len(best) {
			best = key
		}
	}
	if r.Turn() >= len(p[best]) {
		panic(fmt.Sprintf("no reply %d for %.60q, after %.300q", r.Turn()+1, r.Task(), r.Last().Text))
	}
	return p[best][r.Turn()]
}

// Of returns the requests of the conversations whose [Request.Task] starts with task.
func (s *Server) Of(task string) []*Request {
	var requests []*Request
	for _, r := range s.Requests() {
		if strings.HasPrefix(r.Task(), task) {
			requests = append(requests, r)
		}
	}
	return requests
}

// Args are a call's arguments.
type Args = map[string]any

// Task calls the task tool. more holds further argument names and values in turn.
func Task(agent, prompt string, more ...any) Call {
	args := Args{"agent": agent, "prompt": prompt}
	for i := 0; i < len(more); i += 2 {
		args[more[i].(string)] = more[i+1]
	}
	return Tool("task", args)
}

// HandedOver is the [Request.Task] of a worker that [HandOver] starts.
const HandedOver = "Carry out the user's whole request."

// HandOver calls the task tool with no prompt.
func HandOver(agent string, files ...string) Call {
	args := Args{"agent": agent}
	if len(files) > 0 {
		args["files"] = files
	}
	return Tool("task", args)
}

// Todos calls the todo tool.
func Todos(todos ...Args) Call { return Tool("todo", Args{"todos": todos}) }

// Todo is a new entry for [Todos].
func Todo(id string, after ...string) Args {
	return Args{"id": id, "content": "do " + id, "after": append([]string{}, after...)}
}

// Read calls the read tool.
func Read(path string) Call { return Tool("read", Args{"path": path}) }

// Write calls the write tool.
func Write(path, content string) Call { return Tool("write", Args{"path": path, "content": content}) }

// Edit calls the edit tool.
func Edit(path, before, after string) Call {
	return Tool("edit", Args{"path": path, "old_string": before, "new_string": after})
}

// Bash calls the bash tool.
func Bash(command string) Call { return Tool("bash", Args{"command": command}) }
