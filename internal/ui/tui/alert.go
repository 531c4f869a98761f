package tui

import (
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/muster/muster/configs"
)

// Bell is the one signal that every terminal takes.
const Bell = "\a"

// alert is news for a user who may be looking elsewhere. It holds only muster's own words,
// since a desktop may keep it or show it on a locked screen.
type alert string

// sequence rings the bell, and asks the terminal for a desktop notification.
// It uses one of the two notations for that, since some terminals would obey both.
func (a alert) sequence(env configs.Env) string {
	notification := "\x1b]9;muster: " + string(a) + "\a"
	name := env.Get("TERM")
	if strings.HasPrefix(name, "foot") || strings.HasPrefix(name, "rxvt") || env.Get("VTE_VERSION") != "" {
		notification = "\x1b]777;notify;muster;" + string(a) + "\a"
	}
	if env.Get("TMUX") != "" {
		notification = ansi.TmuxPassthrough(notification)
	}
	return Bell + notification
}
