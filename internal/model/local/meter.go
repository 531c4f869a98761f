package local

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/muster/muster/internal/model/hub"
)

const (
	barWidth = 24 // with its figures the line fits 50 columns, so it does not wrap
	// Updates for one file: smooth on a terminal, and few in a log.
	barSteps, plainSteps = 1000, 4
)

// A meter shows a download's progress.
type meter struct {
	w        io.Writer
	terminal bool
	file     string
	step     int64 // the last one shown
	midLine  bool
}

func newMeter(w io.Writer) *meter {
	if w == nil {
		w = io.Discard
	}
	f, ok := w.(*os.File)
	return &meter{w: w, terminal: ok && term.IsTerminal(int(f.Fd()))}
}

func (m *meter) update(p hub.Progress) {
	if p.Waiting {
		m.printf("Waiting for another muster to finish its download\n")
		return
	}
	if p.Pause > 0 {
		m.printf("The download server is limiting requests; trying again in %v\n", p.Pause.Round(time.Second))
		return
	}
	if p.File != m.file {
		m.file = p.File
		m.step = 0
		if p.Converting {
			m.printf("Converting the download to %s\n", p.File)
		} else {
			m.printf("Downloading %s (%d MB)\n", p.File, p.Total/1e6)
		}
	}
	done := min(p.Done, p.Total)
	steps := int64(plainSteps)
	if m.terminal {
		steps = barSteps
	}
	step := done * steps / p.Total
	if step == m.step {
		return
	}
	m.step = step
	figures := fmt.Sprintf("%3d%% %5d MB", done*100/p.Total, done/1e6)
	if !m.terminal {
		m.printf("  %s\n", figures)
		return
	}
	fmt.Fprintf(m.w, "\r  [%-*s] %s", barWidth, strings.Repeat("=", int(done*barWidth/p.Total)), figures)
	m.midLine = true
}

// printf writes on a fresh line.
func (m *meter) printf(format string, args ...any) {
	m.endLine()
	fmt.Fprintf(m.w, format, args...)
}

// endLine moves past the bar, so that what follows does not run into it.
func (m *meter) endLine() {
	if m.midLine {
		fmt.Fprintln(m.w)
		m.midLine = false
	}
}
