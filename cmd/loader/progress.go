package main

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/term"

	"loader/internal/pipeline"
)

const (
	progressLogInterval = 2 * time.Second
	progressBarInterval = 100 * time.Millisecond
	// rateWindow is short, so that a wait for the group or the server does not distort the rate for the rest of the job.
	rateWindow = 15 * time.Second
)

// progressReporter reports the progress of a job: as a bar on a terminal, and otherwise as log entries.
type progressReporter struct {
	bar       *progressBar // nil without a terminal
	log       *zap.Logger
	startedAt time.Time
	// samples is the reports within rateWindow, oldest first. It is never empty.
	samples []progressSample
}

type progressSample struct {
	time time.Time
	done int64
}

// runWithProgress is runWithRoute for a job that reports its progress.
func runWithProgress(flags *routeFlags, run func(*pipeline.Process, *pipeline.Route, *progressReporter) error) error {
	now := time.Now()
	reporter := &progressReporter{startedAt: now, samples: []progressSample{{time: now}}}
	if file, ok := flags.cmd.ErrOrStderr().(*os.File); ok && isTerminal(file) && os.Getenv("TERM") != "dumb" {
		reporter.bar = &progressBar{terminal: file}
		// The log is written through the bar, so that neither overwrites the other.
		flags.cmd.SetErr(reporter.bar)
	}
	return runWithRoute(flags, func(process *pipeline.Process, route *pipeline.Route, log *zap.Logger) error {
		reporter.log = log
		return run(process, route, reporter)
	})
}

// update takes counts of offsets.
func (p *progressReporter) update(done, total int64) {
	now := time.Now()
	if !p.addSample(progressSample{now, done}) {
		return
	}
	oldest := p.samples[0]
	rate := float64(done-oldest.done) / now.Sub(oldest.time).Seconds()
	remaining := time.Duration(float64(total-done) / rate * float64(time.Second)).Round(time.Second)
	if p.bar != nil {
		p.bar.draw(formatProgressLine(done, total, int64(rate), remaining, p.bar.getColumnCount()))
		return
	}
	p.log.Info("progress", zap.String("event", "progress"), zap.Int64("offsets_done", done), zap.Int64("offsets", total),
		zap.Int64("per_second", int64(rate)), zap.Duration("left", remaining))
}

// addSample reports whether the sample shows progress and a report is due.
func (p *progressReporter) addSample(sample progressSample) bool {
	interval := progressLogInterval
	if p.bar != nil {
		interval = progressBarInterval
	}
	if sample.done == 0 {
		p.samples[0].time = sample.time
	}
	if last := p.samples[len(p.samples)-1]; sample.time.Sub(last.time) < interval || sample.done <= last.done {
		return false
	}
	p.samples = append(p.samples, sample)
	for len(p.samples) > 2 && sample.time.Sub(p.samples[0].time) > rateWindow {
		p.samples = p.samples[1:]
	}
	return true
}

// finish erases the bar, and returns the duration of the job.
func (p *progressReporter) finish() time.Duration {
	if p.bar != nil {
		p.bar.draw("")
	}
	return time.Since(p.startedAt)
}

// progressBar owns the last line of a terminal. It is safe for concurrent use.
type progressBar struct {
	terminal *os.File

	mu   sync.Mutex
	line string
}

const eraseLine = "\r\x1b[K"

// Write prints a log entry above the bar.
func (b *progressBar) Write(entry []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	_, err := fmt.Fprintf(b.terminal, "%s%s%s", eraseLine, entry, b.line)
	return len(entry), err
}

func (b *progressBar) draw(line string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if line != b.line {
		b.line = line
		fmt.Fprint(b.terminal, eraseLine, line)
	}
}

func (b *progressBar) getColumnCount() int {
	columnCount, _, err := term.GetSize(int(b.terminal.Fd()))
	if err != nil || columnCount == 0 {
		return 80
	}
	return columnCount
}

// formatProgressLine returns a line that is narrower than the terminal, because a line that wraps cannot be redrawn.
func formatProgressLine(done, total, rate int64, remaining time.Duration, columnCount int) string {
	const maxBarWidth, minBarWidth, textWidth = 30, 10, 62
	line := fmt.Sprintf("%3d%%  %s/s  %s left  %s of %s", done*100/total, formatCount(rate), remaining, formatCount(done), formatCount(total))
	if width := int64(min(columnCount-textWidth, maxBarWidth)); width >= minBarWidth {
		filled := done * width / total
		line = "[" + strings.Repeat("#", int(filled)) + strings.Repeat("-", int(width-filled)) + "] " + line
	}
	return line[:min(len(line), columnCount-1)]
}
