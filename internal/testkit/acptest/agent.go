package acptest

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

type object = map[string]any

// message has the fields that the agent reads from any message.
type message struct {
	ID     json.RawMessage
	Method string
	Params struct {
		SessionID, Cwd, ConfigID, Value string
		Prompt                          []struct{ Text string }
	}
	Result struct{ Outcome struct{ OptionID string } }
}

// agent writes the protocol by hand, so that it can also break it.
type agent struct {
	Script
	in                   *bufio.Reader
	session, dir, prompt string
	chosen               map[string]string
	calls                int
	cancelled            bool
}

func serve(script Script) {
	a := &agent{Script: script, in: bufio.NewReader(os.Stdin), chosen: map[string]string{}}
	for {
		request := a.read()
		if request.ID == nil || request.Method == "" {
			continue
		}
		a.cancelled = false
		a.session = cmp.Or(request.Params.SessionID, a.session)
		a.dir = cmp.Or(request.Params.Cwd, a.dir)
		reply := a.play(a.Before[request.Method])
		if reply == nil {
			reply = a.answer(request)
		}
		reply["id"] = request.ID
		send(reply)
	}
}

// read exits at the end of the input.
func (a *agent) read() message {
	line, err := a.in.ReadBytes('\n')
	if err != nil {
		os.Exit(0)
	}
	if a.Log != "" {
		log, err := os.OpenFile(a.Log, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
		check(err)
		_, err = log.Write(line)
		check(err)
		check(log.Close())
	}
	var m message
	check(json.Unmarshal(line, &m))
	a.cancelled = a.cancelled || m.Method == "session/cancel"
	return m
}

func send(m object) {
	m["jsonrpc"] = "2.0"
	check(json.NewEncoder(os.Stdout).Encode(m))
}

func (a *agent) update(update any) {
	send(object{"method": "session/update", "params": object{"sessionId": a.session, "update": update}})
}

func (a *agent) answer(request message) object {
	switch request.Method {
	case "initialize":
		can := object{"loadSession": a.Load, "promptCapabilities": object{"image": a.Images}}
		if a.Resume {
			can["sessionCapabilities"] = object{"resume": object{}}
		}
		return object{"result": object{"protocolVersion": cmp.Or(a.Version, 1), "agentCapabilities": can}}
	case "session/new":
		a.session = "session-" + rand.Text()
		return object{"result": object{"sessionId": a.session, "configOptions": a.options()}}
	case "session/set_config_option":
		a.chosen[request.Params.ConfigID] = request.Params.Value
		return object{"result": object{"configOptions": a.options()}}
	case "session/load", "session/resume":
		return object{"result": object{"configOptions": a.options()}}
	case "session/prompt":
		a.prompt = ""
		for _, block := range request.Params.Prompt {
			a.prompt += block.Text
		}
		reply := a.play(a.takeTurn())
		if reply == nil {
			return stop("end_turn")
		}
		return reply
	}
	return object{"error": object{"code": -32601, "message": "Method not found"}}
}

func stop(reason string) object { return object{"result": object{"stopReason": reason}} }

func (a *agent) options() []object {
	options := []object{}
	for category, values := range map[string][]string{"model": a.Models, "thought_level": a.Efforts} {
		var choices []object
		for _, value := range values {
			choices = append(choices, object{"value": value, "name": value})
		}
		if choices != nil {
			current := cmp.Or(a.chosen[category], values[0])
			options = append(options, object{"type": "select", "id": category, "name": category, "category": category, "currentValue": current, "options": choices})
		}
	}
	return options
}

func (a *agent) takeTurn() []Step {
	for i, turn := range a.Turns {
		if strings.Contains(a.prompt, turn.When) {
			a.Turns = slices.Delete(a.Turns, i, i+1)
			return turn.Steps
		}
	}
	return []Step{{Say: "Done."}}
}

// play returns the reply to the open request, if a step gave one.
func (a *agent) play(steps []Step) object {
	for _, step := range steps {
		for n := 0; n < max(step.Times, 1) || step.Times == Forever; n++ {
			a.take(step)
		}
		switch {
		case a.cancelled:
			return stop("cancelled")
		case step.Stop != "":
			return stop(step.Stop)
		case step.Result != "":
			return object{"result": json.RawMessage(step.Result)}
		case step.Error != 0:
			return object{"error": object{"code": step.Error, "message": step.Message}}
		}
	}
	return nil
}

func (a *agent) take(step Step) {
	switch {
	case step.Say != "":
		words := strings.NewReplacer("$PROMPT", a.prompt, "$SESSION", a.session, "$MODEL", a.chosen["model"], "$EFFORT", a.chosen["thought_level"]).Replace(step.Say)
		a.update(object{"sessionUpdate": "agent_message_chunk", "content": object{"type": "text", "text": words}})
	case step.Write != "" || step.Run != "":
		a.callTool(step)
	case step.Cost != 0:
		a.update(object{"sessionUpdate": "usage_update", "used": 1, "size": 1000, "cost": object{"amount": step.Cost, "currency": cmp.Or(step.Currency, "USD")}})
	case step.Update != "":
		a.update(a.decode(step.Update))
	case step.Permission != "":
		a.ask(a.decode(step.Permission))
	case step.Stdout != "":
		fmt.Fprint(os.Stdout, step.Stdout)
	case step.Stderr != "":
		fmt.Fprint(os.Stderr, step.Stderr)
	case step.Exit != 0:
		os.Exit(step.Exit)
	case step.Hang:
		time.Sleep(10 * time.Minute)
		os.Exit(1)
	}
	for step.AwaitCancel && !a.cancelled {
		a.read()
	}
}

func (a *agent) decode(source string) object {
	var decoded object
	check(json.Unmarshal([]byte(strings.ReplaceAll(source, "$DIR", filepath.ToSlash(a.dir))), &decoded))
	return decoded
}

// ask requests permission, and returns the id of the chosen option. Unless params has options, their ids are their kinds.
func (a *agent) ask(params object) string {
	params["sessionId"] = a.session
	if params["options"] == nil {
		var options []object
		for _, kind := range []string{"allow_always", "allow_once", "reject_always", "reject_once"} {
			options = append(options, object{"optionId": kind, "name": kind, "kind": kind})
		}
		params["options"] = options
	}
	send(object{"id": "ask", "method": "session/request_permission", "params": params})
	for {
		reply := a.read()
		if string(reply.ID) == `"ask"` {
			return reply.Result.Outcome.OptionID
		}
	}
}

func (a *agent) callTool(step Step) {
	a.calls++
	id := fmt.Sprint("call-", a.calls)
	call := object{"sessionUpdate": "tool_call", "toolCallId": id, "kind": "execute", "title": step.Run, "rawInput": object{"command": step.Run}}
	path := step.Write
	if !filepath.IsAbs(path) {
		path = filepath.Join(a.dir, path)
	}
	if step.Write != "" {
		call = object{"sessionUpdate": "tool_call", "toolCallId": id, "kind": "edit", "title": "Write " + step.Write, "locations": []object{{"path": path}}}
	}
	a.update(call)

	var output []byte
	var err error
	switch {
	case step.Ask && !strings.HasPrefix(a.ask(object{"toolCall": object{"toolCallId": id}}), "allow"):
		err = os.ErrPermission
	case step.Write != "":
		_ = os.MkdirAll(filepath.Dir(path), 0o755) // The write reports a failure.
		err = os.WriteFile(path, []byte(step.Content), 0o644)
	default:
		cmd := exec.Command("sh", "-c", step.Run)
		cmd.Dir = a.dir
		output, err = cmd.CombinedOutput()
	}
	status := "completed"
	if err != nil {
		status = "failed"
		output = append(output, err.Error()...)
	}
	content := []object{{"type": "content", "content": object{"type": "text", "text": string(output)}}}
	a.update(object{"sessionUpdate": "tool_call_update", "toolCallId": id, "status": status, "content": content})
}
