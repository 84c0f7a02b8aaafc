//go:build linux

package basics

import (
	"io"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/corbel-iac/corbel/internal/e2e"
)

// terminal is corbel on a terminal of its own, whose screen is copied to a file.
type terminal struct {
	*e2e.Process
	t        *testing.T
	project  *e2e.Project
	keyboard *os.File
}

func onTerminal(t *testing.T, p *e2e.Project, args ...string) *terminal {
	return onTerminalOf(t, p, pty.Winsize{}, args...)
}

func onTerminalOf(t *testing.T, p *e2e.Project, size pty.Winsize, args ...string) *terminal {
	keyboard, tty, err := pty.Open()
	check(t, err)
	check(t, pty.Setsize(keyboard, &size))
	screen, err := os.Create(p.Path("screen"))
	check(t, err)
	t.Cleanup(func() { keyboard.Close(); tty.Close(); screen.Close() })
	go func() { _, _ = io.Copy(screen, keyboard) }()
	cmd := p.Command("corbel", args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = tty, tty, tty
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	return &terminal{p.Launch(cmd), t, p, keyboard}
}

func (s *terminal) screen() string { return s.project.Read("screen") }

func (s *terminal) await(text string) {
	s.t.Helper()
	s.Until("the screen shows "+text, func() bool { return strings.Contains(s.screen(), text) })
}

func (s *terminal) press(keys string) {
	_, err := s.keyboard.WriteString(keys)
	check(s.t, err)
}

func (s *terminal) echoes() bool {
	settings, err := unix.IoctlGetTermios(int(s.keyboard.Fd()), unix.TCGETS)
	check(s.t, err)
	return settings.Lflag&unix.ECHO != 0
}

var asksForASecret = map[string]string{"main.tf": `
variable "token" { sensitive = true }
resource "terraform_data" "a" { input = nonsensitive(length(var.token)) }
output "length" { value = terraform_data.a.output }`}

func TestATerminalIsAskedForSecretsAndApproval(t *testing.T) {
	t.Parallel()
	p := e2e.New(t, asksForASecret)
	s := onTerminal(t, p, "apply")
	s.await("var.token")
	s.Until("echo is off", func() bool { return !s.echoes() })
	s.press("hunter2\n")
	s.await("Only 'yes'")
	if screen := s.screen(); strings.Contains(screen, "hunter2") || !strings.Contains(screen, "\x1b[32m") {
		t.Errorf("the screen shows the secret, or no colour: %q", screen)
	}
	s.press("yes\n")
	s.Wait().OK()
	p.Corbel("output", "length").OK().Contains("7")
}

func TestCtrlCAtAPromptRestoresTheTerminal(t *testing.T) {
	t.Parallel()
	s := onTerminal(t, e2e.New(t, asksForASecret), "apply")
	s.Until("echo is off", func() bool { return !s.echoes() })
	s.press("\x03")
	s.Wait().Exit(1)
	if !s.echoes() {
		t.Error("echo was left off")
	}
}

func TestNoColorIsHonouredOnATerminal(t *testing.T) {
	t.Parallel()
	s := onTerminal(t, e2e.New(t, asksForASecret, "NO_COLOR=1"), "apply", "-var", "token=x")
	s.await("Only 'yes'")
	if strings.Contains(s.screen(), "\x1b[32m") {
		t.Errorf("the screen has colour: %q", s.screen())
	}
	s.press("no\n")
	s.Wait().Exit(1)
}

func TestTheConsoleSurvivesAMistake(t *testing.T) {
	t.Parallel()
	s := onTerminal(t, e2e.New(t, asksForASecret), "console", "-var", "token=x")
	s.await("> ")
	s.press("nope(1)\r")
	s.await("Error")
	s.Until("the next prompt", func() bool { return strings.HasSuffix(s.screen(), "> ") })
	s.press("6 * 7\r")
	s.await("42")
	s.Until("the next prompt", func() bool { return strings.HasSuffix(s.screen(), "> ") })
	s.press("\x04")
	s.Wait().OK()
}

// frames finds what was drawn between one erasing and the next.
var frames = regexp.MustCompile(`\x1b\[\d+A\x1b\[J([^\x1b]*)\r`)

// awaitFrame waits for a frame with ten calls running that takes exactly so many rows and columns.
func (s *terminal) awaitFrame(rows, columns int) {
	s.t.Helper()
	s.Until("a frame fits the terminal", func() bool {
		plain := regexp.MustCompile(`\x1b\[[\d;]*m`).ReplaceAllString(s.screen(), "")
		for _, frame := range frames.FindAllStringSubmatch(plain, -1) {
			lines, widest := strings.Split(strings.TrimSuffix(frame[1], "\r\n"), "\r\n"), 0
			for _, line := range lines {
				widest = max(widest, len(line))
			}
			if len(lines) == rows && widest == columns && strings.Contains(frame[1], "10 running") {
				return true
			}
		}
		return false
	})
}

func TestTheLiveFrameFollowsTheTerminalsSize(t *testing.T) {
	t.Parallel()
	p := e2e.New(t, map[string]string{"main.tf": `
resource "terraform_data" "a" {
  count = 10
  provisioner "local-exec" { command = "until [ -e go ]; do sleep 0.1; done" }
}`})
	s := onTerminalOf(t, p, pty.Winsize{Rows: 13, Cols: 80}, "apply", "-auto-approve")
	s.awaitFrame(11, 79)
	check(t, pty.Setsize(s.keyboard, &pty.Winsize{Rows: 8, Cols: 40}))
	s.awaitFrame(6, 39)
	p.Write("go", "")
	s.Wait().OK()
}
